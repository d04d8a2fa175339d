"""Keeps other web pages out of the app, whatever the user's own Streamlit settings say.

A page that opens our websocket is sent its tab's secret, and can then read saved scripts and run code.
"""

import tomllib
from pathlib import Path

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit import config, logger
from streamlit.web import bootstrap

SETTINGS = Path(__file__).parents[3] / ".streamlit" / "config.toml"
OTHER_ORIGIN = "This request came from another site, or through a proxy that does not pass on the Host header."
_CHOSEN_BY_THE_COMMAND = ("server.address", "server.allowedHosts")  # loopback.py guards these in the one-person app.


def pin_settings(*, workshop: bool) -> None:
    """Make our config.toml win over flags and STREAMLIT_* variables too. Only the theme is left to the user."""
    sections = tomllib.loads(SETTINGS.read_text("utf-8"))
    del sections["theme"]
    pinned = {f"{section}.{name}": value for section, options in sections.items() for name, value in options.items()}
    if workshop:
        pinned["client.showErrorDetails"] = "none"  # Tracebacks are for the host's terminal.

    for name, value in pinned.items():
        if name not in _CHOSEN_BY_THE_COMMAND:
            config.set_option(name, value)
    logger.set_log_level(pinned["logger.level"])  # Streamlit has applied the user's already.
    # It would read its files again whenever one changes, and serve with the user's settings until we pinned ours again.
    bootstrap.load_config_options = lambda flag_options: None


def only_own_pages(app: ASGIApp) -> ASGIApp:
    """Refuse a websocket, or a request that can change something, from a page of another origin.

    Streamlit's own check is not enough. It trusts every port of this machine, and it asks a public service for this
    machine's address when it meets an origin that it does not know.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope.get("method") in ("GET", "HEAD") or _is_own(HTTPConnection(scope)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await JSONResponse({"error": OTHER_ORIGIN}, 403)(scope, receive, send)

    return guarded


def _is_own(connection: HTTPConnection) -> bool:
    """A browser always names the origin. A program that names none has no user's cookies or network to borrow."""
    origin = connection.headers.get("origin")
    return origin is None or origin.partition("://")[2].lower() == connection.headers.get("host", "").lower()
