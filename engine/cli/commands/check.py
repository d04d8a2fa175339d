"""`gradclinic check`: diagnose the user's own script."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import UserError
from ...words import counted
from ..output import JsonFlag, console, print_json

if TYPE_CHECKING:
    from ...records import Finding, Kind, Pattern, Trace

_QUIET_SECONDS = 5
_SECONDS_BETWEEN_LOG_LINES = 30


def register(app: typer.Typer) -> None:
    app.command()(check)


def check(
    script: Annotated[Path, typer.Argument(help="A .py file or a notebook.", readable=False)],
    args: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGS...]", help="Passed to the script.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Stop after this many optimizer steps.")] = None,
    html: Annotated[Path | None, typer.Option(help="Also write a report with the graph and the timeline.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run your script as python would, unconfined, and name the lines that damage its gradients."""
    from ...diagnosis import diagnose, obstacle
    from ...reading import PastedError, read_script
    from ...records import Job
    from ...render.terminal import printable
    from ...unconfined import run_unconfined

    try:
        text = read_script(script)
    except PastedError as pasted:
        lesson = _lesson_for(pasted.decoded.kind)
        raise UserError(f"{pasted}\nLesson: {lesson}" if lesson else str(pasted)) from None
    if html and (not html.parent.is_dir() or html.is_dir() or html.resolve() == script.resolve()):
        raise UserError(f"The report cannot be written to {html}. Name a new file in a folder that exists.")
    job = Job(text.source, text.name, tuple(args or ()), steps=steps, sampled=True)
    trace = run_unconfined(job, output_to_stderr=as_json, on_updates=_progress_line())
    found, problem = diagnose(trace), obstacle(trace, text.locate)
    notes = [*text.notes, *trace.unchecked]
    if problem and trace.failure and trace.failure.type != "SystemExit":
        print(printable(text.relocate_traceback(trace.traceback)), end="", file=sys.stderr)
    if problem and not found:
        raise UserError(problem)
    if html:
        _write_report(html, trace, found, [*text.notes, *filter(None, [problem])])
    findings = [text.relocate(finding) for finding in found]
    if as_json:
        print_json(
            findings=[finding.public() for finding in findings], notes=notes, **({"error": problem} if problem else {})
        )
    else:
        _print_report(trace, findings, {**trace.sources, **text.listings}, [*notes, *filter(None, [problem])])
    faulty = any(finding.severity != "question" for finding in findings)
    raise typer.Exit(1 if faulty else 2 if problem else 0)


def _print_report(trace: "Trace", findings: "list[Finding]", sources: dict[str, str], notes: list[str]) -> None:
    from ...render.terminal import finding_text, printable

    out = console()
    out.print()
    for finding in findings:
        out.print(finding_text(finding, sources, _lesson_for(finding.kind, finding.pattern)))
    extent = f"{counted(trace.updates, 'update')} and {counted(trace.backward_passes, 'backward pass')}"
    early = {"stopped": ", stopped by --steps", "interrupted": ", interrupted"}.get(trace.ending, "")
    count = counted(len(findings), "finding") if findings else "No problem found"
    out.print(f"{count} in {extent}{early}.", style="bold")
    for note in notes:
        out.print(f"note: {printable(note)}", style="dim")


def _lesson_for(kind: "Kind", pattern: "Pattern" = "") -> str | None:
    from ...course import load_course

    lesson = load_course().lesson_for(kind, pattern)
    return lesson.id if lesson else None


def _write_report(path: Path, trace: "Trace", findings: "list[Finding]", notices: list[str]) -> None:
    from ...render.standalone import report_html

    try:
        path.write_text(report_html(trace, findings, notices=notices), encoding="utf-8")
    except OSError as error:  # The findings are still printed: the run may have taken hours.
        print(f"gradclinic: the report could not be written to {path}: {error.strerror}.", file=sys.stderr)


def _progress_line() -> Callable[[int], None]:
    """On a terminal the cursor is left at the start of the line, so that the script's own output writes over it."""
    start = time.monotonic()
    due = start + _QUIET_SECONDS

    def show(updates: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            line = f"gradclinic: update {updates:,}, {now - start:.0f} s. Ctrl-C stops and reports."
            on_terminal = sys.stderr.isatty()
            print(line, end="\r" if on_terminal else "\n", file=sys.stderr, flush=True)
            due = now + (0 if on_terminal else _SECONDS_BETWEEN_LOG_LINES)

    return show
