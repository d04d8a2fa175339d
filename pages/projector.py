"""For the room's screen, with no names: how to join, `?votes=LESSON`, or `?attempt=ID`."""

import streamlit as st

from pages.widgets.server import services
from pages.widgets.server.mount import setup
from pages.widgets.workshop.page_access import Participant
from pages.widgets.workshop.projector import projector
from pages.widgets.workshop.review import project


def show(host: Participant) -> None:
    setup("Projector")
    if "attempt" in st.query_params:
        project(host)
    else:
        projector(host, services.course().get(st.query_params["votes"]) if "votes" in st.query_params else None)
