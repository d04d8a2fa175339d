"""Browser tabs that are used again, since a new one spends three CPU seconds compiling Streamlit and Plotly.

Each has a context of its own. The app stores nothing in a browser but cookies, which are cleared between uses.
"""

from urllib.parse import urlsplit

from tests.browser.driving import PATIENCE


class Tabs:
    def __init__(self, browser):
        self._browser = browser
        self._idle, self._lent, self._faults = [], [], []

    def lend(self, width=1440, height=900, color_scheme="light", reduced_motion="no-preference", has_touch=False):
        page = self._idle.pop() if self._idle and not has_touch else self._open(has_touch)
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=color_scheme, reduced_motion=reduced_motion)
        self._lent.append((page, has_touch))
        return page

    def take_back(self):
        """Gives the script errors and outside requests of the tabs that were lent."""
        lent, self._lent = self._lent, []
        for page, has_touch in reversed(lent):
            if has_touch or page.is_closed() or len(page.context.pages) > 1:
                page.context.close()
                continue
            page.evaluate("() => { fetch = () => new Promise(() => {}) }")  # No parting save may reach the next test.
            page.goto("about:blank")
            page.unroute_all()
            page.context.clear_cookies()
            self._idle.append(page)
        faults, self._faults = self._faults, []
        return faults

    def _open(self, has_touch):
        page = self._browser.new_context(has_touch=has_touch).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: self._faults.append(f"script error: {error.stack}"))
        # Streamlit catches what a component throws, and only logs it.
        page.on("console", lambda line: "Component Error" in line.text and self._faults.append(line.text))
        page.on("request", lambda request: self._inspect(request.url))
        page.on("websocket", lambda socket: self._inspect(socket.url))
        return page

    def _inspect(self, url):
        if urlsplit(url).scheme not in ("data", "blob", "file") and urlsplit(url).hostname != "127.0.0.1":
            self._faults.append(f"outside request: {url}")
