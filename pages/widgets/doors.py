"""A workshop's routes, and the guard in front of everything that is not a page. gate.py guards the pages."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from engine.errors import UserError
from engine.workshop import Brake, keys, results_csv

from . import hosting, services
from .inbox import message

ROOM = "/gradclinic/room"
FOR_STRANGERS = ("/_stcore/stream", f"{ROOM}/join", f"{ROOM}/host")  # The first carries pages, which gate.py guards.
FOR_THE_HOST = (f"{ROOM}/results.csv", "/_stcore/metrics", "/_stcore/agent")
MAX_KNOCK = 2000  # Bytes.
DAY = 86_400
TICK = 1

_join_brake, _host_brake = Brake(), Brake()


def routes() -> list[BaseRoute]:
    if not hosting.active():
        return []
    return [
        Route(f"{ROOM}/join", _join, methods=["POST"]),
        Route(f"{ROOM}/host", _sign_in, methods=["POST"]),
        Route(f"{ROOM}/leave", _leave, methods=["POST"]),
        Route(f"{ROOM}/results.csv", _results),
        WebSocketRoute(f"{ROOM}/news", _news),
    ]


def middleware() -> list[Middleware]:
    return [Middleware(_Guard)] if hosting.active() else []


class _Guard:
    """Strangers may fetch the app's files and knock. Whatever else there is, or is added later, is closed to them."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else _refusal(HTTPConnection(scope))
        if not refusal:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await JSONResponse({"error": refusal}, 403)(scope, receive, send)


def _refusal(connection: HTTPConnection) -> str | None:
    path, headers = connection.scope["path"], connection.headers
    visitor = hosting.identify(connection.cookies)
    if path.startswith(FOR_THE_HOST) and not (visitor and visitor.host):
        return "This is for the workshop's host."
    if connection.scope.get("method") in ("GET", "HEAD"):
        return None
    # A browser sends our cookies along with requests from another port of the same machine.
    if "origin" in headers and headers["origin"].partition("://")[2].lower() != headers.get("host", "").lower():
        return "This request came from another site, or through a proxy that does not pass on the Host header."
    return None if visitor or path in FOR_STRANGERS else "You are not in this workshop. Reload the page to join."


class _Knock(msgspec.Struct):
    key: str
    name: str = ""


async def _join(request: Request) -> Response:
    room = hosting.room()
    try:
        knock = await _knock(request, room.join_code, _join_brake, "That is not this workshop's join code.")
        token = request.cookies.get(hosting.cookie_name(host=False), "")
        if not room.identify(token):  # Or else another tab has joined, and its work must not be orphaned.
            token = await run_in_threadpool(room.join, knock.name)
    except (UserError, ClientDisconnect) as error:
        return JSONResponse({"error": str(error)})
    return _with_cookie(request, token, 180 * DAY, host=False)


async def _sign_in(request: Request) -> Response:
    room = hosting.room()
    try:
        await _knock(request, room.host_key, _host_brake, "That is not this workshop's host key.")
    except (UserError, ClientDisconnect) as error:
        return JSONResponse({"error": str(error)})
    return _with_cookie(request, room.host_token, DAY, host=True)


async def _leave(request: Request) -> Response:
    visitor = hosting.identify(request.cookies)
    return _with_cookie(request, "", 0, host=bool(visitor and visitor.host))


async def _knock(request: Request, key: str, brake: Brake, refusal: str) -> _Knock:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_KNOCK:
            raise UserError("That is too long.")
    knock = message(body, _Knock)
    right = keys.matches(knock.key, key)
    await asyncio.sleep(brake.delay(right=right))
    if not right:
        raise UserError(refusal)
    return knock


def _with_cookie(request: Request, token: str, seconds: int, *, host: bool) -> Response:
    response = JSONResponse({"result": None})
    secure = urlsplit(request.headers.get("origin", "")).scheme == "https"
    response.set_cookie(hosting.cookie_name(host=host), token, max_age=seconds, httponly=True, secure=secure)
    return response


def _results(_request: Request) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="results.csv"', "Cache-Control": "no-store"}
    return Response(results_csv(hosting.room(), services.course()), media_type="text/csv", headers=headers)


async def _news(socket: WebSocket) -> None:
    """Tells a tab when the host has changed the plan. While it is open, its learner counts as present."""
    visitor = hosting.identify(socket.cookies)
    if not visitor:
        return
    await socket.accept()
    closed = asyncio.ensure_future(socket.receive())
    hosting.present[visitor.id] += 1
    try:
        with suppress(WebSocketDisconnect):
            told = None
            while not closed.done():
                if told != (edition := hosting.room().edition):
                    await socket.send_text(str(told := edition))
                await asyncio.wait([closed], timeout=TICK)
    finally:
        hosting.present[visitor.id] -= 1
        closed.cancel()
