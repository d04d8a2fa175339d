"""A visitor with no browser, who speaks to a real workshop as its pages do. Shared by the tests and the benchmark."""

import http.client
import json
import re
import time
from contextlib import ExitStack, contextmanager
from http.cookies import SimpleCookie
from urllib.parse import urlencode

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from tests.browser.driving import PATIENCE, serving

ASK_AGAIN = 0.15  # As workbench.POLL.


@contextmanager
def workshop(folder, *arguments, **options):
    """`gradclinic workshop`, with the `code` and `key` that it printed."""
    with serving("workshop", "--data", str(folder), *arguments, **options) as server:
        printed = server.log.read_text()
        server.code, server.key = (re.search(rf"{label}: +(\S+)", printed)[1] for label in ("Join code", "Host key"))
        yield server


class Refused(Exception):
    """The server's sentence."""


class Client:
    def __init__(self, server, cookies=()):
        self.server = server
        self.cookies = dict(cookies)
        self.tab = ""
        self.poll = None  # The seconds after which the last page asked to be run again.
        self._stream = None
        self._sockets = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()

    def hang_up(self):
        self._sockets.close()
        self._stream = None

    def _headers(self, extra):
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        return {"Origin": self.server.url, "Cookie": cookies} | extra

    def request(self, method, path, value=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=PATIENCE)
        try:
            connection.request(method, path, json.dumps(value) if method == "POST" else None, self._headers(headers))
            response = connection.getresponse()
            response.body = response.read()
        finally:
            connection.close()
        self.cookies |= {name: each.value for name, each in SimpleCookie(response.getheader("Set-Cookie", "")).items()}
        return response

    def post(self, path, value=None):
        reply = json.loads(self.request("POST", path, value).body)
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["result"]

    def call(self, action, value=None, tab=None):
        return self.post(f"/gradclinic/{action['id']}?tab={tab or self.tab}", value)

    def socket(self, path, **headers):
        options = {"additional_headers": self._headers(headers), "open_timeout": PATIENCE, "ping_interval": None}
        return connect(f"ws://127.0.0.1:{self.server.port}{path}", proxy=None, max_size=None, **options)

    def join(self, name):
        self.post("/gradclinic/room/join", {"key": self.server.code, "name": name})
        self.hang_up()
        return self

    def sign_in(self):
        self.post("/gradclinic/room/host", {"key": self.server.key})
        self.hang_up()
        return self

    def open(self, path="", **query):
        """One run of a page. Returns the data of each widget, by the name of its module."""
        self._stream = self._stream or self._sockets.enter_context(self.socket("/_stcore/stream"))
        asking = BackMsg()
        asking.rerun_script.page_name = path
        asking.rerun_script.query_string = urlencode(query, doseq=True)
        self._stream.send(asking.SerializeToString())
        widgets = {}
        while (message := ForwardMsg.FromString(self._stream.recv(PATIENCE))).WhichOneof("type") != "script_finished":
            element = message.delta.new_element
            assert not element.HasField("exception"), self.server.log.read_text()
            if element.HasField("bidi_component"):
                mounted = json.loads(element.bidi_component.bytes)
                widgets[mounted["module"].partition("/")[2]] = mounted["data"]
                self.tab, self.poll = mounted["tab"], mounted["poll"]
        return widgets

    def settled(self, module, path="", *, final=True, **query):
        """The data of a widget with a workbench, once it has its final verdict, or its first."""
        deadline = time.monotonic() + PATIENCE
        while (data := self.open(path, **query)[module]) and self.poll and (final or kind(data) == "waiting"):
            assert time.monotonic() < deadline, "gave up waiting for a verdict"
            time.sleep(ASK_AGAIN)
        return data

    def change(self, action, value):
        """What a control on the host's board sends."""
        self.call(self.open("host")["dashboard"]["actions"][action], value)


def kind(data):
    return data["workbench"]["run"]["verdict"]["kind"]
