"""The one-person app serves only this machine: its visitors would share one progress file, and may run any code."""

import sys

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from engine.workshop.exposure import is_loopback

REFUSAL = """This app is for one person, and serves only the machine that it runs on.
Visitors would share one progress file, pasted scripts included, and could run code here.

To publish the course as static files:  gradclinic site DIR
To serve a class, each with their own work:  gradclinic workshop --host 0.0.0.0
"""
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")


def middleware() -> list[Middleware]:
    """Ends the program if Streamlit was told to listen on a network."""
    address = st.get_option("server.address")
    if not is_loopback(address or ""):
        remedy = "To use it yourself:  gradclinic, or streamlit run app.py --server.address 127.0.0.1"
        print(f"gradclinic: will not listen on {address or 'every address'}. {REFUSAL}{remedy}", file=sys.stderr)
        sys.exit(2)
    return [Middleware(only_this_machine)]


def only_this_machine(app: ASGIApp) -> ASGIApp:
    """For what the setting does not show: a reverse proxy, a tunnel, or another ASGI server."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_local(HTTPConnection(scope)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(REFUSAL, 403)(scope, receive, send)

    return guarded


def _is_local(connection: HTTPConnection) -> bool:
    if not connection.client or any(header in connection.headers for header in _PROXY_HEADERS):
        return False
    name = connection.headers.get("host", "").lower()
    name = name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]
    return is_loopback(connection.client.host) and is_loopback(name)
