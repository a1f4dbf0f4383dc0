"""`Agent`: a definition with no state, which any number of sessions may share."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tadka.context.prompt import prefix
from tadka.kernel.errors import UsageError
from tadka.kernel.function import tool
from tadka.kernel.provider import Provider
from tadka.kernel.run import Loop, Setup
from tadka.kernel.seams import Gate
from tadka.kernel.tool import Tool
from tadka.loops import default_loop
from tadka.providers.choice import ENDPOINTS, Choice, Named, choose, layered
from tadka.workspace import LocalWorkspace
from tadka_protocol.events import Config


@dataclass(frozen=True)
class Agent:
    """A model, what it is told, and what it can do."""

    model: str | Provider | None = None
    """An id, `PROVIDER:ID` or a `FakeModel`. By default `TADKA_MODEL`, else what is available."""
    provider: str | Provider | None = None
    instructions: str = ""
    _: KW_ONLY
    name: str = "agent"
    description: str = ""
    tools: Sequence[Tool | Callable[..., Any]] = ()
    """Plain functions are wrapped by `@tool`."""
    loop: Loop = default_loop
    max_turns: int | None = 200
    """The most model replies in one run."""

    def __post_init__(self) -> None:
        if not all(isinstance(item, Tool) or callable(item) for item in self.tools):
            raise UsageError(
                "`tools` takes functions and tools. To add to a list of them, unpack it: "
                "tools=[*coding_tools(), my_tool]."
            )
        for name, count in Counter(item.spec.name for item in self._tools).items():
            if count > 1:
                raise UsageError(f"Two tools are named {name!r}. Rename one: @tool(name=...).")

    @cached_property
    def _tools(self) -> list[Tool]:
        return [item if isinstance(item, Tool) else tool(item) for item in self.tools]

    def fit(self, cwd: Path, env: Mapping[str, str], gate: Gate | None, config: Config) -> Setup:
        """Get ready for one run of a session that has `config`."""
        choice = self._choose(env)
        wanted = prefix(self.instructions, [item.spec for item in self._tools], cwd, config)
        wanted.cwd, wanted.agent = str(cwd), self.name
        wanted.provider, wanted.model = choice.provider.name, choice.model
        keys = {endpoint.key_variable for endpoint in ENDPOINTS.values()}
        return Setup(
            agent=self,
            config=wanted,
            provider=choice.provider,
            tools={item.spec.name: item for item in self._tools},
            workspace=LocalWorkspace(cwd, {k: v for k, v in env.items() if k not in keys}),
            gate=gate,
        )

    def _choose(self, env: Mapping[str, str]) -> Choice:
        if not isinstance(self.model, str | None):
            return Choice(self.model, self.model.name)
        if isinstance(self.provider, str | None):
            return choose_model(env, (self.model, self.provider))
        if not self.model:
            raise UsageError("Name the model for this provider: Agent(model='ID', provider=...).")
        return Choice(self.provider, self.model)


def choose_model(env: Mapping[str, str], given: Named, settings: Named = (None, None)) -> Choice:
    """Pick a model and a provider: what was given beats the environment, which beats settings."""
    named = (env.get("TADKA_MODEL"), env.get("TADKA_PROVIDER"))
    return choose(*layered([given, named, settings]), env)
