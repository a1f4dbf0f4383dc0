"""An LSP editor on a bare socket. Its buffers are strings, edited by LSP's rules alone."""

import re
from pathlib import Path

from tests.support.raw import Json, Raw, framed

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}


def offset(text: str, at: Json, encoding: str) -> int:
    codec, width = CODECS[encoding]
    starts = [0, *(end.end() for end in re.finditer(r"\r\n|\r|\n", text))]
    start = starts[at["line"]]
    return start + len(text[start:].encode(codec)[: at["character"] * width].decode(codec))


def edited(text: str, edits: list[Json], encoding: str) -> str:
    for edit in reversed(edits):
        start, end = (offset(text, edit["range"][side], encoding) for side in ("start", "end"))
        text = text[:start] + edit["newText"] + text[end:]
    return text


class Editor:
    """It serves the daemon's requests whenever its client reads."""

    def __init__(
        self, client: Raw, root: Path, encoding: str = "utf-16", **options: object
    ) -> None:
        self.client, self.encoding = client, encoding
        self.texts: dict[str, str] = {}
        self.versions: dict[str, int] = {}
        self.serve = {"workspace/applyEdit": self.apply, "editor/save": self.save}
        read = client.read

        def read_and_serve() -> Json:
            message = read()
            if "method" in message and "id" in message:
                serve = self.serve.get(message["method"])
                unknown = {"error": {"code": -32601, "message": "Unknown"}}
                reply = {"result": serve(message["params"])} if serve else unknown
                client.write(framed({"id": message["id"], **reply}))
            return message

        client.read = read_and_serve
        capabilities = {
            "general": {"positionEncodings": [encoding]},
            "window": {"workDoneProgress": True},
        }
        self.hello = client.initialize(
            capabilities=capabilities, rootUri=root.as_uri(), initializationOptions=options
        )

    def open(self, path: Path, text: str | None = None) -> None:
        uri, text = path.as_uri(), path.read_bytes().decode() if text is None else text
        self.texts[uri], self.versions[uri] = text, 1
        document = {"uri": uri, "languageId": "text", "version": 1, "text": text}
        self.client.notify("textDocument/didOpen", {"textDocument": document})
        self.client.request("session/list", {"limit": 1})

    def type(self, path: Path | str, text: str) -> None:
        uri = path.as_uri() if isinstance(path, Path) else path
        self.texts[uri], self.versions[uri] = text, self.versions[uri] + 1
        document = {"uri": uri, "version": self.versions[uri]}
        change = {"textDocument": document, "contentChanges": [{"text": text}]}
        self.client.notify("textDocument/didChange", change)

    def apply(self, params: Json) -> Json:
        [change] = params["edit"]["documentChanges"]
        uri = change["textDocument"]["uri"]
        if applied := change["textDocument"]["version"] == self.versions[uri]:
            self.type(uri, edited(self.texts[uri], change["edits"], self.encoding))
        return {"applied": applied}

    def save(self, params: Json) -> Json:
        Path(params["uri"].removeprefix("file://")).write_bytes(self.texts[params["uri"]].encode())
        self.client.notify("textDocument/didSave", {"textDocument": params})
        return {}

    def diagnose(self, path: Path, *messages: str) -> None:
        found = [{"line": n, "message": each} for n, each in enumerate(messages, 1)]
        self.client.notify("editor/diagnostics", {"uri": path.as_uri(), "diagnostics": found})

    def actions(self, path: Path, line: int = 0, **context: object) -> list[Json]:
        at = {"line": line, "character": 0}
        params = {"textDocument": {"uri": path.as_uri()}, "range": {"start": at, "end": at}}
        params["context"] = {"diagnostics": [], **context}
        return self.client.request("textDocument/codeAction", params)

    def choose(self, path: Path, words: str, line: int = 0, **context: object) -> None:
        action = next(a for a in self.actions(path, line, **context) if words in a["title"])
        self.client.request("workspace/executeCommand", action["command"])
