"""Your script: the editor and, under it, the workbench for whatever was last run."""

from functools import partial
from pathlib import PurePath
from types import NoneType

import msgspec
import streamlit as st

from engine.course.progress import OWN_SCRIPT
from engine.reading import MAX_SOURCE_BYTES, PastedError, Script
from engine.reading.pasted_error import DecodedError
from engine.render.repair_view import SearchView
from engine.render.view import Heading, Link
from engine.sandbox import Limits

from ..common.draft import Draft, draft_data
from ..common.learner import Learner
from ..common.workbench import PATIENCE, POLL, Workbench, cancel_run, start_once, workbench_data
from ..course.runs import lesson_href
from ..server import services
from ..server.actions import Action, Upload, action
from ..server.curve_socket import offer_training
from ..server.mount import mount
from ..server.tab import current_tab
from .repair_session import RepairSession
from .staged_run import whole_job
from .submissions import Submissions, Submitted

SLOT = "script"
MOST_LESSONS = 2


class RepairedFile(msgspec.Struct):
    """The user's file with one repair: `content` to download, and `source` for the editor."""

    name: str
    content: bytes
    source: str


class ScriptResults(msgspec.Struct):
    """The run of the script, and the search for its repairs."""

    workbench: Workbench
    working: bool
    searching: str | None  # The search's status, while it runs.
    found: SearchView | None
    fetch: Action[str, RepairedFile]


class ScriptPage(msgspec.Struct):
    """The editor, and one of: `results`, a `decoded` error message with its `lesson`, or a `refusal`."""

    draft: Draft
    example: str | None
    limits: str
    notices: list[str]
    run: Action[str, str | None]
    upload: Action[Upload, str | None]
    stop: Action[None, None]
    serial: int = 0
    name: str = "train.py"
    ran: str | None = None
    results: ScriptResults | None = None
    decoded: DecodedError | None = None
    lesson: Link | None = None
    refusal: str | None = None


def script_page(learner: Learner) -> None:
    cancel_run()
    tab, entry, limits = current_tab(), learner.entry(OWN_SCRIPT), Limits()
    submissions = tab.state(Submissions)
    submissions.open(tab.visit, entry.draft, learner.store)
    example = services.course().lesson_for("modified-in-place")
    page = ScriptPage(
        draft_data(OWN_SCRIPT, learner, entry, ""),
        example.source if example else None,
        f"{MAX_SOURCE_BYTES / 1e6:.0f} MB of code, {limits.memory_mb:,} MB of memory "
        f"and {limits.long_seconds:g} seconds",
        learner.notices() + services.sandbox().gaps(),
        action("script/run", str, submissions.run),
        action("script/upload", Upload, submissions.upload),
        action("script/stop", NoneType, lambda _: submissions.stop()),
        name=submissions.name,
    )
    if latest := submissions.latest:
        page.serial, page.name, page.ran = latest.serial, latest.name, latest.text
        if isinstance(content := latest.content, Script):
            page.results = _results(submissions, latest, content, learner)
        elif isinstance(content, PastedError):
            page.decoded, page.lesson = content.decoded, _lesson_link(content.decoded.kind)
        else:
            page.refusal = str(content)
    if not page.results:
        cancel_run(SLOT)
    mount("script/page", page, poll=POLL if page.results and page.results.working else None)


def _lesson_link(kind: str, pattern: str = "", source: str = "") -> Link | None:
    lesson = services.course().lesson_for(kind, pattern, source)
    return Link(f"Lesson: {lesson.title}", lesson_href(lesson)) if lesson else None


def _results(submissions: Submissions, submitted: Submitted, script: Script, learner: Learner) -> ScriptResults:
    owner = learner.owner(SLOT)
    session = start_once(submitted.serial, lambda: RepairSession(services.sandbox(), script, owner), slot=SLOT)
    if submissions.take_stop():
        session.cancel()
    chosen = st.query_params.get("fix", "")
    with session.lock:
        variant = session.variant(chosen)
        run = variant.advance(PATIENCE)
        if session.unedited.findings and learner.solutions_open:  # A lesson's script could be pasted here.
            session.look_for_repairs(PATIENCE if variant.staged.done else 0)
    searching = session.searching  # Before `found`, which the search's thread may set at any moment.

    lessons = (_lesson_link(finding.kind, finding.pattern, script.source) for finding in session.unedited.findings)
    links = list({link.href: link for link in lessons if link}.values())[:MOST_LESSONS]
    found = session.found if session.unedited.findings else None  # The whole run may clear what its start suggested.
    whole = whole_job(variant.script.source, variant.script.name)
    trace = variant.staged.run and variant.staged.run.trace
    notes = [*script.notes, *(trace.replaced if trace else ())]
    workbench = workbench_data(
        run,
        Heading(script.name, "Your script", links=links),
        toggles=found.toggles() if found else [],
        notices=[" ".join(notes)] if notes else [],
        training=offer_training((whole, []), learner.owner()) if run.trainable else None,
    )
    fetch = action("script/fetch", str, partial(_repaired_file, session, submitted.uploaded))
    working = searching or not variant.staged.done
    return ScriptResults(workbench, working, session.status if searching else None, found, fetch)


def _repaired_file(session: RepairSession, uploaded: bool, id: str) -> RepairedFile:
    script = session.edited(id)
    name = PurePath(script.name)
    # A paste may have come with fences or prompts, which a file to run must not have.
    content = script.original if uploaded else script.source.encode()
    return RepairedFile(f"{name.stem}-repaired{name.suffix}", content, script.source)
