"""The lecturer's view: `/present?lesson=ID&fix=ID`, with `versus=ID` for a second set of fixes beside the first."""

import time

import streamlit as st

from engine.course import compose
from engine.render.lesson_view import lesson_toggles
from pages.widgets.common.workbench import drop
from pages.widgets.course.runs import asked_fixes, asked_lesson, lesson_href, lesson_run, lesson_training
from pages.widgets.presenting.prewarm import warming
from pages.widgets.server import services
from pages.widgets.server.mount import mount, setup

lesson = asked_lesson("present")
setup(lesson.title)
parameters = ["fix", "versus"] if "versus" in st.query_params else ["fix"]
if "versus" not in parameters:
    drop("versus")

sides = []
warmth = warming(lesson, start="warm" in st.query_params)
waiting = warmth is not None and warmth.done < warmth.total
for parameter in parameters:
    fixes = asked_fixes(lesson, parameter, "present")
    slot = "run" if parameter == "fix" else parameter
    run = lesson_run(lesson, fixes, slot=slot)
    waiting |= run.outcome == "waiting"
    training = lesson_training(lesson, compose(lesson, fixes), slot=slot) if run.runs else None
    sides.append({"asked": st.query_params.get_all(parameter), "chosen": fixes, "run": run.json, "training": training})

mount(
    "presenting/presentation",
    {
        "title": lesson.title,
        "exit": lesson_href(lesson, asked_fixes(lesson)),
        "toggles": lesson_toggles(lesson),
        "sides": sides,
        "warmth": warmth,
        "notices": services.sandbox().gaps(),
        "waiting": time.time() if waiting else None,
    },
)
