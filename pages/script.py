"""Your script: paste or upload a training script, and have it diagnosed and repaired. The address holds no code."""

from pages.widgets.common.learner import current_learner
from pages.widgets.script.page import clinic
from pages.widgets.server.mount import setup

setup("Your script")
clinic(current_learner())
