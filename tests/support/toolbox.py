"""The coding tools on a real folder, called the way the kernel calls them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tadka.kernel.errors import ToolError
from tadka.kernel.jobs import Jobs
from tadka.kernel.log import Log
from tadka.kernel.long_results import cut_long_result
from tadka.kernel.run import tool_context
from tadka.kernel.seams.host import Headless
from tadka.kernel.seams.tool import Action, ToolContext, ToolOutput
from tadka.kernel.state.state import State
from tadka.tools import coding_tools
from tadka.tools.patch import apply_patch
from tadka.workspace import LocalWorkspace
from tadka_protocol.events import ToolFinished

TOOLS = {tool.spec.name: tool for tool in (*coding_tools(), apply_patch)}


def context_in(workspace: LocalWorkspace, state: State | None = None) -> ToolContext:
    log = Log(state or State(), None, Headless())
    return tool_context(log, Jobs(log), "call", workspace)


class Toolbox:
    """One session's tools. Only a command's result may be long enough to become an artifact."""

    def __init__(self, cwd: Path, env: Mapping[str, str] | None = None) -> None:
        self.workspace = LocalWorkspace(cwd, {"PATH": os.environ["PATH"], **(env or {})})
        self.cwd = self.workspace.cwd
        self.state = State()
        self.live: list[str] = []

    def put(self, name: str, data: str | bytes = "") -> Path:
        path = self.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    async def seen(self, name: str, data: str | bytes) -> Path:
        """Make a file that the model has read."""
        path = self.put(name, data)
        await self.call("read", path=name)
        return path

    def prepare(self, tool: str, amended: str | None = None, **args: Any) -> Action:
        context = context_in(self.workspace, self.state)
        context.output, context.amended = self.live.append, amended
        return TOOLS[tool].prepare(args, context)

    async def call(self, tool: str, **args: Any) -> ToolOutput:
        try:
            output = await self.prepare(tool, **args).run()
        except ToolError as error:
            output = ToolOutput(str(error), is_error=True)
        text, artifacts = cut_long_result(output.text, is_page=output.is_page)
        assert tool == "bash" or not artifacts
        self.state.keep(artifacts)
        output = replace(output, text=text)
        unseen = {path: output.unseen.get(path, []) for path in output.files}
        shown = {"files": output.files, "unseen": unseen, "diff": output.diff}
        self.state.seen.add_result(ToolFinished(tool=tool, content=[], **shown), self.state.files)
        self.state.seen.deliver()
        self.state.files.update(output.files)
        return output

    async def ok(self, tool: str, **args: Any) -> str:
        output = await self.call(tool, **args)
        assert not output.is_error, output.text
        return output.text

    async def error(self, tool: str, **args: Any) -> str:
        output = await self.call(tool, **args)
        assert output.is_error, output.text
        return output.text

    async def preview(self, tool: str, **args: Any) -> str:
        preview = self.prepare(tool, **args).preview
        assert preview
        return await preview()
