"""One script on Your script, from its first run to its repairs."""

from typing import NamedTuple

from engine.reading import Script
from engine.records import Job, Run
from engine.render.script_view import script_view
from engine.render.view import waiting_view
from engine.sandbox import Sandbox

from .bench import Shown
from .checkup import Checkup, whole_job


class State(NamedTuple):
    run: Shown
    kinds: list[str]  # Of the unrepaired script's findings.
    training: Job | None
    notices: list[str]
    working: bool


class Case:
    def __init__(self, sandbox: Sandbox, script: Script, owner: str) -> None:
        self._script = script
        self._checkup = Checkup(sandbox, script.source, script.name, owner)
        self._drawn: tuple[Run, Shown, list[str]] | None = None

    def cancel(self) -> None:
        self._checkup.cancel()

    def advance(self, seconds: float) -> State:
        script, checkup = self._script, self._checkup
        checkup.advance(seconds)
        if not checkup.run:
            return State(Shown.of(waiting_view(script.source, checkup.place(), name=script.name)), [], None, [], True)
        if not self._drawn or self._drawn[0] is not checkup.run:
            view = script_view(script, checkup.run)
            self._drawn = checkup.run, Shown.of(view), list(dict.fromkeys(finding.kind for finding in view.findings))
        _, shown, kinds = self._drawn
        training = whole_job(script.source, script.name) if shown.runs else None
        return State(shown, kinds, training, [checkup.extent] if checkup.extent else [], not checkup.done)
