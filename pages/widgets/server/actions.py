"""Messages from the browser, such as a draft or an upload.

They come by POST and not through Streamlit, so each one is acknowledged, costs no rerun, and can still be sent
while the tab closes.
"""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakValueDictionary

import msgspec
import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from engine.errors import UserError

MAX_BYTES = 20 << 20

T = TypeVar("T")
Handlers = Mapping[str, Callable[[bytes], object]]


@dataclass
class _Inbox:
    handlers: Handlers
    id: str = field(default_factory=lambda: secrets.token_hex(16))  # Known only to the page that was shown it.


_open: WeakValueDictionary[str, _Inbox] = WeakValueDictionary()  # Each lives as long as its session.


def inbox(name: str, handlers: Handlers) -> str:
    """The id under which post.js reaches these handlers. They run outside Streamlit, and may raise UserError."""
    box: _Inbox = st.session_state.setdefault(f"inbox-{name}", _Inbox(handlers))
    box.handlers = handlers
    _open[box.id] = box
    return box.id


def message(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError) as error:
        raise UserError(f"The server could not read that: {error}.") from None


async def receive(request: Request) -> Response:
    box = _open.get(request.path_params["id"])
    handler = box.handlers.get(request.query_params.get("do", "")) if box else None
    reply: dict[str, object]
    try:
        if not handler:
            raise UserError("This page is out of date. Try again in a moment, or reload it.")
        reply = {"result": await run_in_threadpool(handler, await _body(request))}
    except (UserError, ClientDisconnect) as error:
        reply = {"error": str(error), "stale": box is None}
    return Response(msgspec.json.encode(reply), media_type="application/json")


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BYTES:
            raise UserError(f"That is larger than the limit of {MAX_BYTES >> 20} MB.")
    return bytes(body)
