"""Choosing the page, and the one Streamlit component through which every widget is mounted."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import streamlit as st

from engine.render.view import Link

from .routes import FILES
from .tab import current_tab

Who = TypeVar("Who", contravariant=True)

_component = st.components.v2.component(
    "gradclinic",
    js=(Path(__file__).parent / "loader.js").read_text("utf-8"),
    isolate_styles=False,  # Plotly keeps its styles in the document's head.
)
_rerun = threading.local()  # Two reruns of one tab can overlap, each in its own thread.


@dataclass(frozen=True)
class Page(Generic[Who]):
    """A page at /`path`. One with a label is in the top bar."""

    show: Callable[[Who], None]
    path: str = ""
    label: str = ""


class Envelope(msgspec.Struct):
    """A widget's data, with what host.js needs to deliver it."""

    files: str
    module: str
    data: object
    query: dict[str, list[str]]  # Of the address that it answers.
    tab: str
    calls: int  # How many of the tab's actions had finished when this rerun began.
    poll: float | None
    sent: float | None  # Streamlit delivers only what has changed, and every poll needs an answer.


class NavBar(msgspec.Struct):
    """The top bar."""

    links: list[Link]
    current: str


class Refusal(msgspec.Struct):
    """Why a page cannot be shown, in plain text."""

    title: str
    reason: str
    links: Sequence[Link]


def start_page(pages: Sequence[Page[Who]]) -> Page[Who]:
    """Begin a rerun, and return the page that the address names."""
    _rerun.calls = current_tab().calls
    st.set_page_config(layout="wide", page_icon="🩺")
    # Streamlit only resolves the address. The caller shows the page, since it knows to whom.
    listed = [
        st.Page(lambda: None, title="gradclinic", url_path=page.path or "index", default=not page.path)
        for page in pages
    ]
    path = st.navigation(listed, position="hidden").url_path
    return next(page for page in pages if page.path == path)


def nav_bar(pages: Sequence[Page[Who]], path: str) -> NavBar:
    return NavBar([Link(page.label, f"./{page.path}") for page in pages if page.label], f"./{path}")


def setup(title: str = "") -> None:
    """Set the tab's title and count the visit. Every page calls this first."""
    st.set_page_config(page_title=f"{title} · gradclinic" if title else "gradclinic", layout="wide")
    tab, page = current_tab(), (title, st.query_params.get("mode"))
    if tab.page != page:
        tab.page, tab.visit = page, tab.visit + 1


def mount(module: str, data: msgspec.Struct, *, key: str | None = None, poll: float | None = None) -> None:
    """Draw `data` with widgets/MODULE.js. With `poll`, the page is run again that many seconds after it arrives."""
    query = {name: st.query_params.get_all(name) for name in st.query_params}
    envelope = Envelope(FILES, module, data, query, current_tab().id, _rerun.calls, poll, poll and time.time())
    _component(key=key or module, data=msgspec.json.encode(envelope), on_rerun_change=lambda: None)


def refuse(title: str, reason: str, links: Sequence[Link]) -> None:
    mount("common/refusal", Refusal(title, reason, links))
