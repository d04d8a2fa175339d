"""Whose progress a page shows, and what they may see."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import msgspec
import streamlit as st
from msgspec.structs import replace

from engine.course import Lesson
from engine.course.progress import MAX_DRAFT, Entry, MemoryStore, ProgressFile, Store, data_folder, revision, with_draft
from engine.errors import UserError
from engine.grading.submission import Submission
from engine.render.prose import prose
from engine.workshop.host_record import HostRecord

from ..server.actions import Handlers, inbox, message

HandIn = Callable[[Lesson, str], Submission]


@dataclass(frozen=True)
class Learner:
    store: Store
    hints_open: bool = True
    solutions_open: bool = True
    # A workshop grades answers and records passes itself, so that they outlast the tab and the server.
    hand_in: HandIn | None = None
    last_attempt: Callable[[Lesson], tuple[str, Submission] | None] | None = None
    record: HostRecord | None = None  # What a workshop's host is told of votes and hints.

    def entry(self, key: str) -> Entry:
        return self.store.entries().get(key, Entry())

    def notices(self) -> list[str]:
        return [self.store.problem] if self.store.problem else []


def current_learner() -> Learner:
    """A workshop sets `st.session_state.learner`. Its visitors never reach the host's own file."""
    if "learner" in st.session_state:
        learner: Learner = st.session_state.learner
        return learner
    if os.environ.get("GRADCLINIC_WORKSHOP"):
        return Learner(st.session_state.setdefault("visitor-progress", MemoryStore()), False, False)
    return Learner(_own_file())


@cache
def _own_file() -> ProgressFile:
    return ProgressFile(data_folder())


def hints_data(lesson: Lesson, learner: Learner, entry: Entry) -> dict[str, object]:
    """For hints.js. A hint is sent only once it has been asked for."""
    hints = lesson.hints if learner.hints_open else []

    def seen(entry: Entry) -> list[str]:
        # An imported count opens no hint that the host's record lacks.
        count = min(entry.hints, learner.record.get(lesson.id).hints) if learner.record else entry.hints
        return [prose(hint) for hint in hints[:count]]

    def another(body: bytes) -> list[str]:
        wanted = min(message(body, int), len(hints))
        if learner.record and wanted > 0:
            learner.record.count_hints(lesson.id, wanted)
        return seen(learner.store.change(lesson.id, lambda now: replace(now, hints=max(now.hints, wanted))))

    return {"inbox": inbox(f"hints-{lesson.id}", {"hint": another}), "seen": seen(entry), "total": len(hints)}


class _Saving(msgspec.Struct):
    text: str
    seen: str


def draft_data(key: str, learner: Learner, entry: Entry, start: str, handlers: Handlers) -> dict[str, object]:
    """For draft.js. `start` is the text until there is a draft, and `handlers` share its inbox."""

    def describe(now: Entry) -> dict[str, object]:
        return {"revision": revision(now.draft), "others": now.other_drafts, "problem": learner.store.problem}

    def save(body: bytes) -> dict[str, object]:
        saving = message(body, _Saving)
        if len(saving.text) > MAX_DRAFT:
            raise UserError(f"It is longer than the limit of {MAX_DRAFT >> 20} MB.")
        return describe(learner.store.change(key, lambda now: with_draft(now, saving.text, saving.seen)))

    text = start if entry.draft is None else entry.draft
    id = inbox(f"draft-{key}", {"save": save, **handlers})
    return {"inbox": id, "text": text, "longest": MAX_DRAFT, **describe(entry)}
