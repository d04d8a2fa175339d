"""The home page or, with `?lesson=ID&fix=ID`, a lesson."""

import streamlit as st

from engine.course import compose
from engine.render.lesson_view import lesson_heading, lesson_toggles
from engine.render.view import Link
from pages.widgets import services
from pages.widgets.bench import drop, workbench
from pages.widgets.home import home
from pages.widgets.lessons import asked_fixes, asked_lesson, lesson_href, lesson_run, lesson_training
from pages.widgets.shell import setup

if "lesson" not in st.query_params:
    drop()
    home()
    st.stop()

lesson = asked_lesson()
setup(lesson.title)
fixes = asked_fixes(lesson)
run = lesson_run(lesson, fixes)

lessons = services.course().lessons
later = lessons[[each.id for each in lessons].index(lesson.id) + 1 :]
links = [Link("Present", lesson_href(lesson, fixes, "present"))]
onward = Link("Next lesson", lesson_href(later[0])) if later else Link("All lessons", "./")
workbench(
    run,
    heading=lesson_heading(lesson, links, onward),
    toggles=lesson_toggles(lesson),
    training=lesson_training(lesson, compose(lesson, fixes)) if run.runs else None,
)
