"""Each fix against each bug, and a glossary."""

import streamlit as st

from pages.widgets.bench import drop
from pages.widgets.learner import current_learner
from pages.widgets.reference import reference
from pages.widgets.shell import setup

setup("Reference")
drop()
st.session_state.pop("arrival", None)  # The cells are links to answers: see explore.py.
reference(current_learner())
