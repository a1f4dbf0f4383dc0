"""A web server on loopback that is a proxy too, and a way to call the web tools on it."""

import select
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tadka import Agent, Runner
from tadka.testing import FakeModel, tool_call
from tadka.tools.web import web_tools
from tadka_protocol.events import Answer


@dataclass
class Page:
    body: str | bytes = ""
    type: str | None = "text/plain"
    status: int = 200
    headers: dict = field(default_factory=dict)
    sized: bool = True
    hangs: bool = False
    """After the body, it waits for the client to hang up."""


def redirect(location, status=302):
    return Page(status=status, headers={"Location": location})


class Site(ThreadingHTTPServer):
    """Serves `pages` by path. As a proxy it serves them by URL, and tunnels to `tunnel` only."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.scheme = "https" if tls else "http"
        self.pages = {"/": Page("home")}
        self.requests = []
        self.tunnel = None
        self.hanging, self.hung_up = threading.Event(), threading.Event()

    def url(self, path="/", host="127.0.0.1"):
        return f"{self.scheme}://{host}:{self.server_port}{path}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        page = self.server.pages.get(self.path.partition("?")[0], Page("Not here.", status=404))
        body = page.body.encode() if isinstance(page.body, str) else page.body
        headers = {"Content-Type": page.type, "Content-Length": len(body) if page.sized else None}
        self.send_response(page.status)
        for name, value in (headers | page.headers).items():
            if value is not None:
                self.send_header(name, value)
        try:
            self.end_headers()
            self.wfile.write(body)
            if page.hangs:
                self.server.hanging.set()
                self.rfile.read()
        except ConnectionError:
            pass  # A client may leave as soon as it has seen enough.
        if page.hangs:
            self.server.hung_up.set()

    def do_CONNECT(self):
        self.server.requests.append(self)
        if not self.server.tunnel:
            self.send_error(403)
            return
        self.send_response(200)
        self.end_headers()
        with socket.create_connection(self.server.tunnel.server_address) as far:
            other = {self.connection: far, far: self.connection}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                other[source].sendall(data)

    def log_message(self, *args):
        pass


class Person:
    attended = True

    def __init__(self, *options):
        self.options, self.asked = list(options), []

    def emit(self, event):
        pass

    async def ask(self, question):
        self.asked.append(question)
        return Answer(option=self.options.pop(0))


async def play(calls, tools, **options):
    """The results that the model gets for calls that it makes in one run."""
    model = FakeModel([calls, "done"])
    result = await Runner(Agent(model, tools=tools), **options).run("go")
    assert result.status == "completed", result.error
    return model.requests[-1].messages[-1].content


async def fetch(url, private_hosts=("127.0.0.1",), **options):
    tools = web_tools(private_hosts=private_hosts)
    return (await play([tool_call("web_fetch", url=url)], tools, **options))[0]


async def search(query, searxng=None, **options):
    return (await play([tool_call("web_search", query=query)], web_tools(searxng), **options))[0]
