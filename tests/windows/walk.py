"""The app and the commands on Windows' Python under Wine, driven from Linux. `make windows` runs it."""

import json
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from engine.course import compose, load_course
from tests.browser.driving import PATIENCE, ROOT, launch_browser, serving, toggle, verdict
from tests.browser.editing import run

PYTHON = str(ROOT / "tools/wine-python")
GRADCLINIC = [PYTHON, "-P", "-c", "from gradclinic.engine.cli import main; main()"]
LESSON = load_course().get("saved-tensors")
SAVES = """
import os, shutil
for _ in range(2):
    os.makedirs("out/logs", exist_ok=True)
shutil.copy2("train.py", "out/copy.py")
assert os.path.isfile("out/copy.py") and os.path.isdir("out/logs")
"""


@pytest.fixture(autouse=True)
def _nothing_left_running():
    yield
    subprocess.run([PYTHON, "--stop"])


def gradclinic(folder, *arguments):
    done = subprocess.run([*GRADCLINIC, *arguments, "--json"], cwd=folder, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_a_lesson_an_exercise_and_your_script():
    line = [*GRADCLINIC, "--no-browser", "--port"]
    with serving(command=lambda port: [*line, str(port)]) as server, sync_playwright() as playwright:
        page = launch_browser(playwright).new_page(viewport={"width": 1440, "height": 1000})
        page.set_default_timeout(3 * PATIENCE * 1000)  # Each run loads torch again.
        page.goto(f"{server.url}/?lesson={LESSON.id}")
        assert verdict(page, []) == "raises"
        page.wait_for_selector(".pic-box.pic-failed")
        toggle(page, "new-rate")
        assert verdict(page, ["new-rate"]) == "correct"
        page.wait_for_selector('.gc-curves[data-state="done"] .js-line')
        page.screenshot(path=ROOT / "build/windows/lesson.png")
        page.goto(f"{server.url}/?lesson={LESSON.id}&mode=exercise")
        assert verdict(page) == "raises"
        run(page, compose(LESSON, ["new-rate"]))
        page.wait_for_selector(".gc-debrief h2")
        page.goto(f"{server.url}/script")
        run(page, f"print('one\\ntwo')\n{LESSON.source}")
        assert verdict(page) == "raises"
        expect(page.locator(".gc-output pre")).to_contain_text("one\ntwo")


def test_check_fix_and_grade(tmp_path):
    (tmp_path / "train.py").write_text(SAVES + LESSON.source, newline="\r\n")
    status, report = gradclinic(tmp_path, "fix", "train.py", "--write", "--seconds", "600")
    assert (status, report["repairs"][0]["effect"]) == (0, "same-gradients")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["train.py", "train.py.bak"]
    status, report = gradclinic(tmp_path, "check", "train.py")
    assert (status, report["findings"]) == (0, [])
    (tmp_path / "train.py.bak").rename(tmp_path / "old.py")
    status, report = gradclinic(tmp_path, "check", "old.py")
    assert (status, [finding["kind"] for finding in report["findings"]]) == (1, ["modified-in-place"])
    (tmp_path / "answer.py").write_text(compose(LESSON, ["new-rate"]), newline="\r\n")
    assert gradclinic(tmp_path, "grade", LESSON.id, "answer.py")[1]["verdict"] == "correct"
