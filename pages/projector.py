"""For the room's screen, with no names: how to join, `?votes=LESSON`, or `?attempt=ID`."""

import time

import streamlit as st

from pages.widgets.server import services
from pages.widgets.server.mount import mount, setup
from pages.widgets.workshop import hosting, page_access
from pages.widgets.workshop.dashboard import poll
from pages.widgets.workshop.review import project

page_access.visitor(host=True)
setup("Projector")
if "attempt" in st.query_params:
    project()
    st.stop()

room = hosting.room()
lesson = services.course().get(st.query_params["votes"]) if "votes" in st.query_params else None
data: dict[str, object] = {"address": hosting.address(), "code": room.join_code, "joined": len(room.learners())}
data["now"] = time.time()  # Unchanged data would not be delivered.
if lesson:
    id = lesson.id
    closing = page_access.host_inbox(f"poll-{id}", {"close": lambda _: room.close_poll(id)})
    data |= {"title": lesson.title, "poll": poll(lesson), "inbox": closing}
mount("workshop/projector", data)
