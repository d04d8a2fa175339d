"""Drive the editor as a person does."""

import re

from playwright.sync_api import expect

from engine.course.progress import Entry, ProgressFile


def focus_editor(page):
    page.locator(".gc-editor .ace_scroller").click()


def write(page, text):
    """Select everything, and paste over it."""
    focus_editor(page)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)


def editor_text(page):
    page.wait_for_selector(".gc-editor .ace_line", state="attached")
    return page.evaluate("ace.edit(document.querySelector('.gc-editor')).getValue()")


def run(page, text):
    write(page, text)
    page.get_by_role("button", name="Run", exact=True).click()


def await_save(page):
    expect(page.locator(".gc-kept")).to_have_text("Draft saved")


def upload(page, file, data=None):
    """Picks a file on disk, after writing `data` to it. Browsers send those differently from files in memory."""
    if data is not None:
        file.write_bytes(data)
    with page.expect_file_chooser() as opened:
        page.get_by_role("button", name=re.compile("^(Import|Upload)$")).click()
    opened.value.set_files(file)


def stored(server, key):
    return ProgressFile(server.log.parent).entries().get(key, Entry())
