"""gradclinic's pages, and the way between them. The theme is in .streamlit/config.toml."""

import streamlit as st

from pages.widgets import server
from pages.widgets.shell import Page, navigate

PAGES = [  # The first is at "/". One with a label is in the top bar.
    Page("pages/lesson.py", label="Lessons"),
    Page("pages/script.py", path="script", label="Your script"),
    Page("pages/reference.py", path="reference", label="Reference"),
    Page("pages/present.py", path="present"),
]


def main() -> None:
    navigate(PAGES)


app = st.App(main, routes=server.routes(), middleware=server.middleware(), lifespan=server.lifespan)
