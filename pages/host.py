"""The host's board or, with `?attempt=ID`, one learner's attempt. `preview=1` shows it as the room would see it."""

import streamlit as st

from pages.widgets.common.workbench import drop
from pages.widgets.server.mount import setup
from pages.widgets.workshop import page_access
from pages.widgets.workshop.dashboard import dashboard
from pages.widgets.workshop.review import preview, review

page_access.visitor(host=True)
setup("Board")
if "attempt" in st.query_params and "preview" in st.query_params:
    preview()
elif "attempt" in st.query_params:
    review()
else:
    drop()
    dashboard()
