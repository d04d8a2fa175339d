"""The host's board or, with `?attempt=ID`, one learner's attempt. `preview=1` shows it as the room would see it."""

import streamlit as st

from pages.widgets.common.workbench import cancel_run
from pages.widgets.server.mount import setup
from pages.widgets.workshop.dashboard import dashboard
from pages.widgets.workshop.page_access import Participant
from pages.widgets.workshop.review import review


def show(host: Participant) -> None:
    setup("Board")
    if "attempt" in st.query_params:
        review(host, preview="preview" in st.query_params)
    else:
        cancel_run()
        dashboard(host)
