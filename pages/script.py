"""Your script: paste or upload a training script, and have it diagnosed and repaired. The address holds no code."""

from pages.widgets.common.learner import Learner
from pages.widgets.script.page import script_page
from pages.widgets.server.mount import setup


def show(learner: Learner) -> None:
    setup("Your script")
    script_page(learner)
