"""Start the real command and a real browser. Shared by the browser tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
GRADCLINIC = [sys.executable, "-P", "-c", "from gradclinic.engine.cli import main; main()"]
CORE_LESSONS = ["actor-critic", "reinforce-replay", "cql-step-order", "ddpg-memory", "ppo-old-policy"]
PATIENCE = 60  # Seconds. Only a failing test waits this long.


def find_browser():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def launch_browser(playwright, *flags):
    # No name resolves, so a page that asks for something outside is caught without anything being sent.
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    # Chromium's own pages cost a second for each window. The flag replaces Playwright's, whence its last line.
    unwanted = (
        "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,"
        "PreloadTopChromeWebUI,"
        "MediaRouter,HttpsUpgrades,OptimizationHints,PaintHolding,DestroyProfileOnBrowserClose,LensOverlay"
    )
    return playwright.chromium.launch(executable_path=find_browser(), args=[offline, unwanted, *flags])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return result


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    log: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return direct.open(f"{self.url}/_stcore/health", timeout=5).status == 200
        except OSError:
            return False


@contextmanager
def serving(*arguments, command=None, cwd=None, env=None, port=None):
    """`gradclinic ARGUMENTS --port N`, or `command(port)`, with a folder of its own for user data."""
    port = port or free_port()
    line = command(port) if command else [*GRADCLINIC, *(arguments or ["--no-browser"]), "--port", str(port)]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "server.log").open("w") as log:
        environment = os.environ | {"XDG_DATA_HOME": folder, "GRADCLINIC_DATA": folder} | (env or {})
        process = subprocess.Popen(line, cwd=cwd or folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            server = Server(process, port, Path(log.name))
            wait_until(server.answers, "the server answers")
            yield server
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def toggle(page, fix):
    page.locator(f'.gc-toggle input[value="{fix}"]').click()


def verdict(page, fixes=None):
    """Waits for the workbench's verdict, on exactly these fixes if they are given, and returns its kind."""
    state = page.wait_for_function(
        """(fixes) => {
            const bench = document.querySelector('.gc-workbench[aria-busy="false"]');
            const shown = bench?.dataset.fixes.split(" ").filter(Boolean).sort().join();
            const wanted = !fixes || shown === fixes.sort().join();
            return wanted && bench?.querySelector(".gc-verdict").dataset.verdict;
        }""",
        arg=None if fixes is None else list(fixes),
    )
    return state.json_value()


def curve(page, name, trace="each point"):
    """The y values that Plotly is showing."""
    return page.evaluate(
        "([name, trace]) => document.querySelector('.gc-plot').data?.find(t => t.meta === name && t.name === trace)?.y",
        [name, trace],
    )
