"""gradclinic's pages, and the way between them. The theme is in .streamlit/config.toml."""

import streamlit as st

from pages.widgets.server import routes as server
from pages.widgets.server.mount import Page, navigate
from pages.widgets.workshop import hosting, page_access
from pages.widgets.workshop import routes as workshop

PAGES = [  # The first is at "/". One with a label is in the top bar.
    Page("pages/lesson.py", label="Lessons"),
    Page("pages/script.py", path="script", label="Your script"),
    Page("pages/reference.py", path="reference", label="Reference"),
    Page("pages/present.py", path="present"),
]
WORKSHOP_PAGES = [  # page_access.py says who may open each.
    Page("pages/workshop.py", label="Exercises"),
    Page("pages/host.py", path="host", label="Board"),
    Page("pages/projector.py", path="projector"),
    PAGES[0]._replace(path="course"),
    *PAGES[1:],
]


def main() -> None:
    if hosting.active():
        page_access.navigate(WORKSHOP_PAGES)
    else:
        navigate(PAGES)


app = st.App(
    main,
    routes=[*workshop.routes(), *server.routes()],
    middleware=[*server.middleware(), *workshop.middleware()],
    lifespan=hosting.lifespan if hosting.active() else server.lifespan,
)
