"""Your script: the editor and, under it, the workbench for whatever was last run."""

import time
from functools import partial
from pathlib import PurePath

import streamlit as st

from engine.course.progress import OWN_SCRIPT
from engine.errors import UserError
from engine.reading import MAX_SOURCE_BYTES, PastedError, Script
from engine.render.view import Heading, Link
from engine.sandbox import Limits

from ..common.learner import Learner, draft_data
from ..common.workbench import PATIENCE, bench_data, drop, follow
from ..course.runs import lesson_href
from ..server import services
from ..server.actions import inbox, message
from ..server.curve_socket import offer_training
from ..server.mount import mount, visit
from .repair_session import Case
from .staged_run import whole_job
from .submissions import Intake, Submission

SLOT = "script"
MOST_LESSONS = 2


def clinic(learner: Learner) -> None:
    drop()
    intake: Intake = st.session_state.setdefault("intake", Intake())
    entry = learner.entry(OWN_SCRIPT)
    intake.open(visit(), entry.draft)
    handed = intake.latest
    result: dict[str, object] = {}
    if handed and isinstance(handed.content, Script):
        result = _examine(intake, handed, handed.content, learner)
    else:
        drop(SLOT)
    if handed and isinstance(handed.content, UserError):
        result = _refusal(handed.content)
    limits = Limits()
    example = services.course().lesson_for("modified-in-place")
    data = {
        "draft": draft_data(OWN_SCRIPT, learner, entry, "", intake.handlers()),
        "serial": handed.serial if handed else 0,
        "name": handed.name if handed else "train.py",
        "ran": handed.text if handed else None,
        "example": example.source if example else None,
        "limits": f"{MAX_SOURCE_BYTES / 1e6:.0f} MB of code, {limits.memory_mb:,} MB of memory "
        f"and {limits.long_seconds:g} seconds",
        "notices": learner.notices() + services.sandbox().gaps(),
    }
    mount("script/page", data | result)


def _refusal(error: UserError) -> dict[str, object]:
    if isinstance(error, PastedError):
        return {"decoded": error.decoded, "lesson": _lesson_link(error.decoded.kind)}
    return {"refusal": str(error)}


def _lesson_link(kind: str, pattern: str = "") -> Link | None:
    lesson = services.course().lesson_for(kind, pattern)
    return Link(f"Lesson: {lesson.title}", lesson_href(lesson)) if lesson else None


def _examine(intake: Intake, handed: Submission, script: Script, learner: Learner) -> dict[str, object]:
    owner = services.owner(SLOT)
    case = follow(handed.serial, lambda: Case(services.sandbox(), script, owner), slot=SLOT)
    if intake.take_stop():
        case.cancel()
    chosen = st.query_params.get("fix", "")
    with case.turn:
        version = case.version(chosen)
        run = version.advance(PATIENCE)
        if case.as_it_is.findings and learner.solutions_open:  # A lesson's script could be pasted here.
            case.look_for_repairs(PATIENCE if version.checkup.done else 0)
    searching = case.searching  # Before `found`, which the search's thread may set at any moment.

    lessons = (_lesson_link(finding.kind, finding.pattern) for finding in case.as_it_is.findings)
    links = list({link.href: link for link in lessons if link}.values())[:MOST_LESSONS]
    found = case.found if case.as_it_is.findings else None  # The whole run may clear what its start suggested.
    whole = whole_job(version.script.source, version.script.name)
    bench = bench_data(
        run,
        heading=Heading(script.name, "Your script", links=links),
        toggles=found.toggles() if found else [],
        training=offer_training(whole) if run.runs else None,
        notices=[" ".join(script.notes)] if script.notes else [],
    )
    repairs = {
        "inbox": inbox("repairs", {"fetch": partial(_fetch, case, handed.uploaded)}),
        "status": case.status if searching else None,
        "found": found,
    }
    working = searching or not version.checkup.done
    return {"bench": bench, "repairs": repairs, "working": time.time() if working else None}


def _fetch(case: Case, uploaded: bool, body: bytes) -> dict[str, object]:
    script = case.edited(message(body, str))
    name = PurePath(script.name)
    # A paste may have come with fences or prompts, which a file to run must not have.
    content = script.original if uploaded else script.source.encode()
    return {"name": f"{name.stem}-repaired{name.suffix}", "content": content, "source": script.source}
