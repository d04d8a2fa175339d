"""`server` is a shared gradclinic, and `page` a blank browser tab. Helpers are in driving.py."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from engine.course.progress import ProgressFile
from tests.browser.driving import PATIENCE, find_browser, launch_browser, serving
from tests.browser.tabs import Tabs

expect.set_options(timeout=PATIENCE * 1000)
# Under a debugger, V8 parses functions again for their positions. No test runs long enough to repay optimising.
QUICK_START = "--js-flags=--no-enable-lazy-source-positions --no-flush-bytecode --no-maglev --no-turbofan"


@pytest.fixture(scope="module")  # Playwright's event loop must not outlive these tests: others start their own.
def tab_pool():
    if not find_browser():
        message = "No browser was found. Install Chromium, so that `chromium` is on PATH, to run the browser tests."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    with sync_playwright() as playwright:
        yield Tabs(launch_browser(playwright, QUICK_START))


@pytest.fixture(scope="session")
def shared_server():
    with serving() as running:
        yield running


@pytest.fixture
def server(shared_server):
    """With no progress from an earlier test."""
    ProgressFile(shared_server.log.parent).clear()
    return shared_server


@pytest.fixture
def new_page(tab_pool):
    """Opens tabs that share no storage. The test fails if one has a script error or asks for anything outside."""
    yield tab_pool.lend
    assert not tab_pool.take_back()


@pytest.fixture
def page(new_page):
    return new_page()
