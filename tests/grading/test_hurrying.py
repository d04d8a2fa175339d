"""While others wait, an answer is judged without tracing. The verdict must be the same."""

import textwrap

import pytest

from engine.course import compose
from engine.grading import Examiner
from engine.grading.fix_table import tried_sets
from engine.grading.submission import Submission
from engine.grading.untraced import gradients_only, toggle_verdict
from engine.judging import job_for
from engine.sandbox.store import RunStore
from tests.browser.driving import CORE_LESSONS


@pytest.fixture
def hurried(sandbox, examiner, monkeypatch):
    monkeypatch.setattr(sandbox, "is_busy", lambda: True)

    def hurried(lesson, source):
        for ticket in examiner.references.start_solutions(lesson):
            ticket.wait()
        submission = Submission(source)
        submission.publish(submission.judge(examiner, lambda: lesson, "ann", may_hurry=True))
        return submission

    return hurried


def test_a_pass_is_drawn_when_it_is_asked_for(course, examiner, hurried):
    lesson = course.get("actor-critic")
    source = f"# Mine.\n{compose(lesson, lesson.solutions[0])}"
    submission, usual = hurried(lesson, source), examiner.submit(lesson, source=source).result()
    first = submission.wait()
    assert (first.undrawn, first.judgement.reason, first.unconfirmed) == (
        True,
        usual.judgement.reason,
        usual.unconfirmed,
    )
    submission.draw(examiner, lesson, "ann")
    assert submission.wait().run.trace.scene == usual.run.trace.scene
    assert submission.wait().unconfirmed


def test_a_plain_difference_claims_no_cause(course, hurried):
    lesson = course.get("actor-critic")
    attempt = hurried(lesson, compose(lesson, ["sum-losses"]) + "\nmine = 1\n").wait()
    assert (attempt.undrawn, attempt.judgement.verdict, attempt.judgement.routes) == (True, "wrong-gradients", [])
    assert attempt.judgement.reason.endswith("The cause has not been looked for yet.")


def test_only_the_gradients_of_a_wrong_toggle_are_spared_a_second_run(course, sandbox, monkeypatch, tmp_path):
    lesson, examiner = course.get("actor-critic"), Examiner(sandbox, RunStore(tmp_path))
    examiner.examine(lesson, ["sum-losses"])
    redrawn, submit = [], sandbox.submit

    def watched(job, **options):
        redrawn.extend([job] * bool(job.draws_by_iteration and options.get("owner")))
        return submit(job, **options)

    def second_runs(source):
        redrawn.clear()
        attempt = examiner.submit(lesson, source=source, owner="ann", may_hurry=True).result()
        assert attempt.judgement.verdict == "wrong-gradients"
        return len(redrawn)

    monkeypatch.setattr(sandbox, "is_busy", lambda: True)
    monkeypatch.setattr(sandbox, "submit", watched)
    known = compose(lesson, ["sum-losses"])
    other = known.replace("advantage.pow(2)", "advantage.abs()")
    assert [second_runs(f"{source}\nmine = {n}\n") for source in (known, other) for n in (1, 2)] == [1, 0, 1, 1]


def test_an_error_is_given_on_the_line_that_was_typed(course, examiner, hurried):
    lesson = course.get("actor-critic")
    source = f"# Mine.\n\nsizes = [\n    1,\n]\n{lesson.source}"
    attempt, usual = hurried(lesson, source).wait(), examiner.submit(lesson, source=source).result()
    line = usual.run.trace.sites[usual.run.trace.failure.site].line
    assert (attempt.undrawn, attempt.judgement.verdict) == (True, "raises")
    assert attempt.judgement.reason.startswith(f"On line {line} the script fails with a second pass through a freed")


@pytest.mark.parametrize("ending", ["\nx = (", "\nimport nothing_of_this_name"])
def test_another_error_gets_no_verdict(course, hurried, ending):
    attempt = hurried(course.get("actor-critic"), f"# Mine.\n\n{ending}").wait()
    assert (attempt.undrawn, attempt.judgement) == (False, None)
    assert "line 4" in attempt.problem


@pytest.mark.parametrize(
    ("fixes", "verdict", "traced"), [(["sum-losses", "plain-list"], "correct", False), (["recompute"], "leaks", True)]
)
def test_a_few_old_graphs_are_no_reason_to_trace(course, hurried, fixes, verdict, traced):
    lesson = course.get("reinforce-replay")
    attempt = hurried(lesson, compose(lesson, fixes) + "\nmine = 1\n").wait()
    assert (attempt.judgement.verdict, bool(attempt.run.trace.routes)) == (verdict, traced)
    assert (attempt.undrawn, attempt.run.trace.scene) == (True, None)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["actor-critic", "reinforce-replay", "logged-loss", "leaf-update", "rnn-state"])
def test_each_single_fix_gets_the_verdict_that_it_would_have_had(course, examiner, hurried, name):
    lesson = course.get(name)
    for fixes in [[], *([fix] for fix in lesson.fixes)]:
        source = compose(lesson, fixes) + "\nmine = 1\n"
        submission, usual = hurried(lesson, source), examiner.submit(lesson, source=source).result()
        assert submission.wait().judgement.verdict == usual.judgement.verdict
        submission.draw(examiner, lesson, "ann")
        quick = submission.wait()
        assert quick.run.trace.scene
        assert (quick.judgement.verdict, quick.judgement.reason) == (usual.judgement.verdict, usual.judgement.reason)


def test_a_leak_in_a_function_is_found_by_the_whole_run(course, examiner):
    lesson = course.get("gan-step-order")
    fixed = compose(lesson, lesson.solutions[0]).replace("range(500)", "range(60)") + "    kept.append(fake)\n"
    source = "def main():\n    kept = []\n" + textwrap.indent(fixed, "    ") + "main()\n"
    assert examiner.examine(lesson, source=source).judgement.verdict == "leaks"


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", CORE_LESSONS)
def test_an_early_verdict_on_a_toggle_is_the_one_that_follows(course, sandbox, examiner, name):
    lesson = course.get(name)
    right = [ticket.wait().trace for ticket in examiner.references.start_solutions(lesson)]
    given = set()
    for fixes in tried_sets(lesson):
        quick = sandbox.run(gradients_only(job_for(lesson, compose(lesson, fixes))))
        given.add(early := toggle_verdict(quick.trace, right))
        assert early in (None, examiner.examine(lesson, fixes).judgement.verdict), fixes
    assert {"raises", "correct"} <= given
