"""`server` is a shared gradclinic, and `page` a fresh browser tab. Helpers are in driving.py."""

import os
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from engine.course.progress import ProgressFile
from tests.browser.driving import PATIENCE, find_browser, launch_browser, serving

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")  # Playwright's event loop must not outlive these tests: others start their own.
def browser():
    if not find_browser():
        message = "No browser was found. Install Chromium, so that `chromium` is on PATH, to run the browser tests."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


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
def new_page(browser):
    """Opens tabs that share no storage. The test fails if one has a script error or asks for anything outside."""
    contexts, faults = [], []

    def inspect(url):
        if urlsplit(url).scheme not in ("data", "blob", "file") and urlsplit(url).hostname != "127.0.0.1":
            faults.append(f"outside request: {url}")

    def open_page(width=1440, height=900, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(f"script error: {error.stack}"))
        # Streamlit catches what a component throws, and only logs it.
        page.on("console", lambda line: "Component Error" in line.text and faults.append(line.text))
        page.on("request", lambda request: inspect(request.url))
        page.on("websocket", lambda socket: inspect(socket.url))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()
