"""What surrounds every page, and the one component through which our own front end is mounted."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import streamlit as st

from engine.render.view import Link

from .routes import FILES

_component = st.components.v2.component(
    "gradclinic",
    js=(Path(__file__).parent / "loader.js").read_text("utf-8"),
    isolate_styles=False,  # Plotly keeps its styles in the document's head.
)


class Page(NamedTuple):
    file: str
    path: str = ""
    label: str = ""


def asked_page(pages: Sequence[Page]) -> st.Page:
    st.set_page_config(layout="wide", page_icon="🩺")
    listed = [st.Page(page.file, url_path=page.path or None, default=not page.path) for page in pages]
    return st.navigation(listed, position="hidden")


def navigate(pages: Sequence[Page]) -> None:
    """Draw the top bar, and run the page that the address names."""
    current = asked_page(pages)
    links = [Link(page.label, f"./{page.path}") for page in pages if page.label]
    mount("common/nav_bar", {"links": links, "current": f"./{current.url_path}"})
    current.run()


def setup(title: str = "") -> None:
    """Every page calls this first."""
    st.set_page_config(page_title=f"{title} · gradclinic" if title else "gradclinic", layout="wide")
    place = (title, st.query_params.get("mode"))
    if st.session_state.get("place") != place:
        st.session_state.update(place=place, visit=visit() + 1)


def visit() -> int:
    """Stays the same through a page's reruns, and rises when the tab goes to another page."""
    return int(st.session_state.get("visit", 0))


def mount(module: str, data: object, *, key: str | None = None) -> None:
    """Draw `data` with assets/MODULE.js, whose `mount(element, rerun)` returns `{update(data), destroy()}`."""
    encoded = msgspec.json.encode({"files": FILES, "module": module, "data": data})
    _component(key=key or module, data=encoded, on_rerun_change=lambda: None)


def refuse(title: str, reason: str, links: Sequence[Link]) -> None:
    """In place of a page that cannot be shown. All of it is plain text."""
    mount("common/refusal", {"title": title, "reason": reason, "links": links})
