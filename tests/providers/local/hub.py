"""As much of the hub's HTTP interface as a download needs, on loopback."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos: dict[str, dict[str, bytes]] = {}
        self.gated: set[str] = set()
        self.claimed_size: int | None = None
        self.downloads: list[str] = []
        self.agents: list[str] = []
        """The User-Agent of every request."""
        self.flowing = threading.Event()
        """While this is clear, weights stop halfway."""
        self.flowing.set()
        self.halfway = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.agents.append(self.headers["User-Agent"])
        owner, name, *rest = path.removeprefix("/api/models").strip("/").split("/")
        repo, file = f"{owner}/{name}", "/".join(rest[2:])
        if repo not in hub.repos:
            self._start(401, 0, {"X-Error-Code": "RepoNotFound"})
        elif not file:
            files = [{"rfilename": name} for name in hub.repos[repo]]
            body = json.dumps({"id": repo, "sha": COMMIT, "siblings": files}).encode()
            self._start(200, len(body), {})
            self.wfile.write(body)
        elif repo in hub.gated:
            self._start(401, 0, {"X-Error-Code": "GatedRepo"})
        else:
            self._send_file(file, hub.repos[repo][file])

    do_HEAD = do_GET

    def _send_file(self, name: str, content: bytes) -> None:
        hub = self.server
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()}
        self._start(200, hub.claimed_size or len(content), headers)
        if self.command == "HEAD":
            return
        hub.downloads.append(name)
        with suppress(ConnectionError):  # Tests interrupt downloads.
            self.wfile.write(content[: len(content) // 2])
            if not name.endswith(".json"):
                hub.halfway.set()
                hub.flowing.wait()
            self.wfile.write(content[len(content) // 2 :])

    def _start(self, status: int, size: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(size)}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *args: object) -> None:
        """Stay quiet."""
