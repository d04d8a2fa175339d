"""Your script: the editor and, under it, the workbench for whatever was last run."""

import time

import streamlit as st

from engine.course.progress import OWN_SCRIPT
from engine.errors import UserError
from engine.reading import MAX_SOURCE_BYTES, PastedError, Script
from engine.render.view import Heading, Link
from engine.sandbox import Limits

from . import services
from .bench import PATIENCE, bench_data, drop, follow
from .case import Case
from .intake import Intake, Submission
from .learner import Learner, draft_data
from .lessons import lesson_href
from .shell import mount
from .training import offer_training

SLOT = "script"


def clinic(learner: Learner) -> None:
    drop()
    intake: Intake = st.session_state.setdefault("intake", Intake())
    handed = intake.latest
    result: dict[str, object] = {}
    if handed and isinstance(handed.content, Script):
        result = _examine(handed, handed.content, learner, stopped=intake.stopped == handed.serial)
    elif handed and isinstance(handed.content, UserError):
        drop(SLOT)
        result = _refusal(handed.content)
    limits = Limits()
    example = services.course().lesson_for("modified-in-place")
    data = {
        "draft": draft_data(OWN_SCRIPT, learner, learner.entry(OWN_SCRIPT), "", intake.handlers()),
        "serial": handed.serial if handed else 0,
        "name": handed.name if handed else "train.py",
        "ran": handed.text if handed else None,
        "example": example.source if example else None,
        "limits": f"{MAX_SOURCE_BYTES / 1e6:.0f} MB of code, {limits.memory_mb:,} MB of memory "
        f"and {limits.long_seconds:g} seconds",
        "notices": learner.notices() + services.sandbox().gaps(),
    }
    mount("clinic", data | result)


def _refusal(error: UserError) -> dict[str, object]:
    if isinstance(error, PastedError):
        return {"decoded": error.decoded, "lesson": _lesson_link(error.decoded.kind)}
    return {"refusal": str(error)}


def _lesson_link(kind: str | None) -> Link | None:
    lesson = services.course().lesson_for(kind) if kind else None
    return Link(lesson.title, lesson_href(lesson)) if lesson else None


def _examine(handed: Submission, script: Script, learner: Learner, *, stopped: bool) -> dict[str, object]:
    owner = services.owner(SLOT)
    case = follow(handed.serial, lambda: Case(services.sandbox(), script, owner), slot=SLOT)
    if stopped:
        case.cancel()
    state = case.advance(PATIENCE)
    links = [Link(f"Lesson: {link.label}", link.href) for kind in state.kinds if (link := _lesson_link(kind))]
    bench = bench_data(
        state.run,
        heading=Heading(script.name, "Your script", links=links[:2]),
        training=offer_training(state.training) if state.training else None,
        notices=[*script.notes, *state.notices],
    )
    return {"bench": bench, "working": time.time() if state.working else None}
