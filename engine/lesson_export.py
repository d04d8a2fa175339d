"""A whole lesson in one HTML file, from a real run of every set of its fixes."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import msgspec

from .course import Lesson, fix_sets
from .course.answers import solutions
from .errors import UserError
from .grading import Examiner
from .judging import Attempt, job_for
from .records import Curves, Trace
from .render.lesson_view import attempt_view, before_fixes, lesson_heading, lesson_toggles
from .render.pictures import Pictures
from .render.recorded import RecordedTraining, Recording, State
from .render.standalone import page_html
from .render.view import RunView
from .sandbox import Sandbox

T = TypeVar("T")


class _Distinct(Generic[T]):
    """Stores each distinct value once, and gives its index in `values`."""

    def __init__(self) -> None:
        self.values: list[T] = []
        self._places: dict[Hashable, int] = {}

    def place(self, key: Hashable, make: Callable[[], T]) -> int:
        if key not in self._places:
            self._places[key] = len(self.values)
            self.values.append(make())
        return self._places[key]

    def add(self, value: T) -> int:
        return self.place(msgspec.json.encode(value), lambda: value)


def lesson_html(lesson: Lesson, sandbox: Sandbox, on_progress: Callable[[int, int], None] | None = None) -> str:
    """`on_progress` is told how many sets of fixes are done, and how many there are."""
    examiner = Examiner(sandbox)
    runs, pictures, trainings = _Distinct[RunView](), _Distinct[Pictures | None](), _Distinct[RecordedTraining]()
    reference = _train(lesson, sandbox, solutions(lesson)[0].source)[0]

    def training(attempt: Attempt) -> int | None:
        def record() -> RecordedTraining:
            curves, status = _train(lesson, sandbox, attempt.source)
            return RecordedTraining(str(len(trainings.values)), status, curves, reference)

        if not attempt.judgement or attempt.judgement.verdict == "raises" or not attempt.run.trace:
            return None
        return trainings.place(_behaviour(attempt.run.trace, attempt.judgement.verdict), record)

    states: dict[str, State] = {}
    sets: Sequence[tuple[str, ...]] = fix_sets(lesson)
    version = ""
    unfixed = examiner.examine(lesson).run.trace
    before = before_fixes(unfixed) if unfixed else None
    for fixes in sets:
        attempt = examiner.examine(lesson, fixes=fixes)
        if not attempt.run.trace:
            raise UserError(f"The run with {' and '.join(fixes) or 'no fix'} could not be recorded. {attempt.problem}")
        version = attempt.run.trace.torch_version
        view = attempt_view(lesson, attempt, fixes, before)
        run = runs.add(msgspec.structs.replace(view, pictures=None))
        states[" ".join(fixes)] = State(run, pictures.add(view.pictures), training(attempt))
        if on_progress:
            on_progress(len(states), len(sets))

    recorded = f"These runs are recorded: each set of fixes was run with torch {version} when this file was made."
    heading, toggles = lesson_heading(lesson), lesson_toggles(lesson)
    return page_html(Recording(heading, toggles, [recorded], states, runs.values, pictures.values, trainings.values))


def _behaviour(trace: Trace, verdict: str) -> Hashable:
    """Scripts whose gradients and losses agree to the bit share one recording of their training."""
    parameters = sorted((parameter.key, parameter.gradients) for parameter in trace.parameters)
    return hashlib.blake2b(msgspec.msgpack.encode([verdict, parameters, sorted(trace.curves.items())])).digest()


def _train(lesson: Lesson, sandbox: Sandbox, source: str) -> tuple[Curves, str]:
    ticket = sandbox.submit(job_for(lesson, source, train=True), long=True)
    run, progress = ticket.wait(), ticket.progress()
    ending = run.problem or ("It then raised." if run.trace and run.trace.ending == "raised" else "")
    curves = {name: [(x, float(f"{y:.4g}")) for x, y in points] for name, points in progress.curves.items()}
    return curves, f"Recorded: {progress.updates:,} updates. {ending}".strip()
