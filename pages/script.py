"""Your script: paste or upload a training script, and have it diagnosed and repaired. The address holds no code."""

from pages.widgets.clinic import clinic
from pages.widgets.learner import current_learner
from pages.widgets.shell import setup

setup("Your script")
clinic(current_learner())
