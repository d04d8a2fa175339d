"""What we add to Streamlit's server: our routes, the checks of Host and Origin, and the sandbox's lifetime."""

import gzip
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute

from engine.render import assets

from . import actions, curve_socket, safety, services

WIDGETS = Path(__file__).parents[1]
# Scripts are served at their paths in the repository, so the browser and tsc resolve an import alike.
SCRIPTS = {f"engine/render/{name}": path for name, path in assets.scripts().items()}
SCRIPTS |= {f"pages/widgets/{path.relative_to(WIDGETS).as_posix()}": path for path in WIDGETS.rglob("*.js")}
SCRIPTS["plotly.js"] = assets.plotly_script()
ACE = assets.installed("django_ace") / "static/django_ace/ace"
SCRIPTS |= {f"ace/{name}": ACE / name for name in ("ace.js", "mode-python.js", "ext-searchbox.js")}
STYLES = assets.page_styles()
_CONTENT = STYLES + str([path.stat().st_mtime_ns for path in SCRIPTS.values()])
# The address changes with the files, so a browser may cache them forever.
FILES = f"gradclinic/{hashlib.blake2b(_CONTENT.encode(), digest_size=6).hexdigest()}/"


def routes() -> list[BaseRoute]:
    base = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    return [
        WebSocketRoute(f"{base}/gradclinic/train/{{id}}", curve_socket.stream),
        Route(f"{base}/gradclinic/action/{{name:path}}", actions.receive, methods=["POST"]),
        Route(f"{base}/gradclinic/{{version}}/{{name:path}}", _file),
    ]


def middleware() -> list[Middleware]:
    """Streamlit checks the Host header of its websocket only."""
    hosts = st.get_option("server.allowedHosts") or None
    return [
        Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
        Middleware(safety.only_own_pages),
    ]


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    with services.sandbox():
        services.recorder()
        yield


def _file(request: Request) -> Response:
    name = request.path_params["name"]
    if name != "styles.css" and name not in SCRIPTS:
        return PlainTextResponse("Not found", 404)
    headers = {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    kind = "text/css" if name == "styles.css" else "text/javascript"
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return Response(_compressed(name), headers=headers | {"Content-Encoding": "gzip"}, media_type=kind)
    return Response(gzip.decompress(_compressed(name)), headers=headers, media_type=kind)


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(STYLES.encode() if name == "styles.css" else SCRIPTS[name].read_bytes(), 4)
