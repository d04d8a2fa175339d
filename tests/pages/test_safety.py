"""The user's own Streamlit settings cannot open the app to other web pages.

A real server is sent only origins on this machine: for any other, Streamlit's own check would use the network.
"""

import json
import sys
import time

import anyio
import pytest
from websockets.exceptions import InvalidStatus

from pages.widgets.server.safety import only_own_pages
from tests.browser.driving import GRADCLINIC, ROOT, serving
from tests.workshop.client import Client

OTHER_PAGE = "http://localhost:1"
COMMANDS = {
    "gradclinic": [*GRADCLINIC, "--no-browser", "--port"],
    "workshop": [*GRADCLINIC, "workshop", "--port"],
    "streamlit": [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"), "--server.port"],
}
LAX_VARIABLES = {
    "STREAMLIT_SERVER_ENABLE_CORS": "false",
    "STREAMLIT_SERVER_CORS_ALLOWED_ORIGINS": OTHER_PAGE,
    "STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION": "false",
    "STREAMLIT_SERVER_ALLOWED_HOSTS": "*",
    "STREAMLIT_SERVER_ENABLE_AGENT_API": "true",
    "STREAMLIT_CLIENT_ALLOWED_ORIGINS": OTHER_PAGE,
    "STREAMLIT_LOGGER_LEVEL": "debug",
}


@pytest.mark.parametrize(
    "command", ["streamlit", *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ("gradclinic", "workshop"))]
)
def test_lax_settings_open_nothing(tmp_path, command):
    (settings := tmp_path / ".streamlit" / "config.toml").parent.mkdir()
    settings.write_text("[server]\nenableCORS = false\n")

    def assert_closed():
        with pytest.raises(InvalidStatus):
            client.socket("/_stcore/stream", Origin=OTHER_PAGE).__enter__()
        assert client.request("POST", "/gradclinic/action/any", Origin=OTHER_PAGE).status == 403
        assert client.request("GET", "/", Host="rebound.example").status in (400, 403)
        answer = client.request("GET", "/_stcore/host-config", Origin=OTHER_PAGE)
        assert (answer.getheader("Access-Control-Allow-Origin"), json.loads(answer.body)["allowedOrigins"]) == (
            None,
            [],
        )
        assert "_streamlit_xsrf" in client.request("GET", "/_stcore/health").getheader("Set-Cookie")
        assert client.request("POST", "/_stcore/agent/interact", {}).status in (403, 404, 405)

    environment = LAX_VARIABLES | {"HOME": str(tmp_path)}
    with (
        serving(command=lambda port: [*COMMANDS[command], str(port)], cwd=tmp_path, env=environment) as server,
        Client(server, {"ours": "a-secret-cookie"}) as client,
    ):
        assert "nav_bar" in client.open()
        assert_closed()
        settings.write_text("[server]\nenableCORS = false\nagentPreviewRows = 7\n")
        time.sleep(1)  # Streamlit looks at its settings files five times a second.
        assert_closed()
        client.hang_up()
        client.open()
        assert "a-secret-cookie" not in server.log.read_text()
        assert "[server] config option section" not in server.log.read_text()


@pytest.mark.parametrize("request_", [{"type": "websocket"}, {"type": "http", "method": "POST"}])
@pytest.mark.parametrize(
    ("origin", "served"),
    [
        ("http://LOCALHOST:8501", True),
        (None, True),
        ("https://other.example", False),
        ("http://localhost:8888", False),
        ("http://localhost:8501.other.example", False),
        ("null", False),
    ],
)
def test_only_our_own_pages_reach_the_app(request_, origin, served):
    reached, sent = [], []

    async def app(scope, _receive, _send):
        reached.append(scope)

    async def send(message):
        sent.append(message)

    headers = [(b"host", b"localhost:8501"), *([(b"origin", origin.encode())] if origin else [])]
    anyio.run(only_own_pages(app), request_ | {"headers": headers}, None, send)
    assert (bool(reached), bool(sent)) == (served, not served)
