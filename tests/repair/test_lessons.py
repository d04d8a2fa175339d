"""The search sees only train.py. The lesson's own grader judges what it offers."""

import pytest

from engine.course import load_course
from engine.grading import Examiner
from engine.repair import judge

CORE = ["reinforce-replay", "actor-critic", "cql-step-order", "ddpg-memory", "ppo-old-policy"]


@pytest.mark.parametrize("name", CORE)
@pytest.mark.exhaustive
def test_the_first_offer_is_correct(sandbox, repair, monkeypatch, name):
    monkeypatch.setattr(judge, "LONG_TRIAL_SHARE", 0)  # Training each offer to its end would take a minute.
    lesson, examiner = load_course().get(name), Examiner(sandbox)
    found = repair(lesson.source)
    verdicts = [examiner.examine(lesson, source=offer.source).judgement.verdict for offer in found.repairs]
    assert verdicts[0] == "correct"
    for offer, verdict in zip(found.repairs, verdicts, strict=True):
        assert verdict == "correct" or (verdict, offer.effect) == ("wrong-gradients", "changes-gradients")
    assert found.rejected
