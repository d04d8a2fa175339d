"""The one-person app refuses a network. No test here opens a socket."""

import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from pages.widgets.server.loopback import only_this_machine


def load_app(address, **environment):
    code = f"import streamlit.config as config; config.set_option('server.address', {address!r}); import app"
    root, environment = Path(__file__).parents[2], os.environ | environment
    return subprocess.run([sys.executable, "-c", code], cwd=root, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("address", ["0.0.0.0", ""])
def test_it_will_not_start_on_a_network(address):
    done = load_app(address)
    assert done.returncode == 2
    assert "gradclinic site DIR" in done.stderr
    assert "gradclinic workshop" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_workshop_may(tmp_path):
    assert load_app("0.0.0.0", GRADCLINIC_WORKSHOP=str(tmp_path)).returncode == 0


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("client", "headers", "served"),
    [
        ("127.0.0.1", {"host": "localhost:8501"}, True),
        ("::1", {"host": "[::1]:8501"}, True),
        ("192.0.2.7", {"host": "localhost:8501"}, False),
        ("127.0.0.1", {"host": "course.example"}, False),
        ("127.0.0.1", {"host": "127.0.0.1:8501", "x-forwarded-for": "192.0.2.7"}, False),
        (None, {"host": "localhost"}, False),
    ],
)
def test_only_this_machine_is_answered(kind, client, headers, served):
    reached, sent = [], []

    async def app(scope, _receive, _send):
        reached.append(scope)

    async def send(message):
        sent.append(message)

    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
    anyio.run(only_this_machine(app), {"type": kind, "client": client and (client, 1), "headers": pairs}, None, send)
    assert (bool(reached), bool(sent)) == (served, not served)
    if sent and kind == "http":
        assert (sent[0]["status"], b"gradclinic site" in sent[1]["body"]) == (403, True)
