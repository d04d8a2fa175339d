"""The host's board or, with `?attempt=ID`, one learner's attempt. `preview=1` shows it as the room would see it."""

import streamlit as st

from pages.widgets import gate
from pages.widgets.bench import drop
from pages.widgets.dashboard import dashboard
from pages.widgets.review import preview, review
from pages.widgets.shell import setup

gate.visitor(host=True)
setup("Board")
if "attempt" in st.query_params and "preview" in st.query_params:
    preview()
elif "attempt" in st.query_params:
    review()
else:
    drop()
    dashboard()
