"""Each fix against each bug, and a glossary."""

import streamlit as st

from pages.widgets.common.learner import current_learner
from pages.widgets.common.workbench import drop
from pages.widgets.course.reference import reference
from pages.widgets.server.mount import setup

setup("Reference")
drop()
st.session_state.pop("arrival", None)  # The cells are links to answers: see explore.py.
reference(current_learner())
