"""For the room's screen, with no names: how to join, `?votes=LESSON`, or `?attempt=ID`."""

import time

import streamlit as st

from pages.widgets import gate, hosting, services
from pages.widgets.dashboard import poll
from pages.widgets.review import project
from pages.widgets.shell import mount, setup

gate.visitor(host=True)
setup("Projector")
if "attempt" in st.query_params:
    project()
    st.stop()

room = hosting.room()
lesson = services.course().get(st.query_params["votes"]) if "votes" in st.query_params else None
data = {"address": hosting.address(), "code": room.join_code, "joined": len(room.learners()), "now": time.time()}
mount("projector", data | {"title": lesson and lesson.title, "poll": lesson and poll(lesson)})
