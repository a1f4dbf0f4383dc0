"""A real terminal: a tmux server of the test's own, with a shell in its one window."""

import subprocess
import tempfile
from pathlib import Path
from typing import Self

from tests.support.home import eventually
from tests.support.programs import needs


class Tmux:
    def __init__(self, env: dict[str, str], cwd: Path, columns: int = 80, rows: int = 24) -> None:
        needs("tmux")
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        self._env = env | {"LANG": "C.UTF-8", "PS1": "$ "}
        settings = Path(self._folder.name, "tmux.conf")
        settings.write_text("set -g history-limit 50000\nset -g status off\nset -s escape-time 0\n")
        size = ["-x", columns, "-y", rows]
        self.run("-f", settings, "new-session", "-d", *size, "-c", cwd, "bash", "--norc")
        self.wait("$")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.run("kill-server")
        self._folder.cleanup()

    def run(self, *args: object, input: str = "") -> str:
        command = ["tmux", "-u", "-S", f"{self._folder.name}/socket", *map(str, args)]
        return subprocess.check_output(command, env=self._env, input=input, encoding="utf-8")

    def keys(self, *names: str) -> None:
        self.run("send-keys", *names)

    def type(self, text: str) -> None:
        self.run("send-keys", "-l", "--", text)

    def enter(self, text: str) -> None:
        self.type(text)
        self.keys("Enter")

    def paste(self, text: str) -> None:
        self.run("load-buffer", "-", input=text)
        self.run("paste-buffer", "-p")

    def resize(self, columns: int, rows: int) -> None:
        self.run("resize-window", "-x", columns, "-y", rows)

    def show(self, format: str) -> str:
        return self.run("display-message", "-p", f"#{{{format}}}").strip()

    @property
    def screen(self) -> str:
        return self.run("capture-pane", "-p")

    @property
    def all(self) -> str:
        """With the scrollback, and with rows that the terminal wrapped joined again."""
        return self.run("capture-pane", "-p", "-J", "-S", "-")

    def wait(self, text: str, *, gone: bool = False, seconds: float = 20) -> str:
        try:
            return eventually(lambda: (text in (now := self.screen)) != gone and now, seconds)
        except AssertionError:
            how = "stays" if gone else "never came"
            raise AssertionError(f"{text!r} {how}:\n{self.screen}") from None
