"""`Agent`: a definition with no state, which any number of sessions may share."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tadka.context.effort import size_effort
from tadka.context.prompt import briefing, prefix
from tadka.kernel import secrets
from tadka.kernel.errors import UsageError
from tadka.kernel.function import tool
from tadka.kernel.provider import Provider
from tadka.kernel.run import Loop, Setup
from tadka.kernel.seams import Gate
from tadka.kernel.tool import Tool
from tadka.loops import default_loop
from tadka.providers.choice import BUILT_IN, Choice, Named, choose, fast_model, goes_on_at, layered
from tadka.providers.roster import Env, Roster
from tadka.workspace import LocalWorkspace
from tadka_protocol.events import Config
from tadka_protocol.models import EFFORTS, Effort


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
    max_cost: float | None = None
    """US dollars for one run. No request is made once it has cost that, or an unknown amount."""
    effort: Effort | None = None
    """How hard the model thinks. It becomes the nearest level that the model has, if it has any."""
    auto_thinking: bool = False
    """Have `fast_model` size the effort for each prompt. If that fails, `effort` holds."""
    fast_model: str | Provider | None = None
    """By default Anthropic's or OpenAI's small model for one of theirs, else `model` itself."""
    autonomous: bool = False
    """Ask up front, then work on until no task is open. It needs `task_tools()`."""

    def __post_init__(self) -> None:
        if not all(isinstance(item, Tool) or callable(item) for item in self.tools):
            raise UsageError(
                "`tools` takes functions and tools. To add to a list of them, unpack it: "
                "tools=[*coding_tools(), my_tool]."
            )
        if self.effort not in (None, *EFFORTS):
            raise UsageError(
                f"There is no effort {self.effort!r}. Use one of: {', '.join(EFFORTS)}; "
                "or auto_thinking=True."
            )
        for name, count in Counter(item.spec.name for item in self._tools).items():
            if count > 1:
                raise UsageError(f"Two tools are named {name!r}. Rename one: @tool(name=...).")

    @cached_property
    def _tools(self) -> list[Tool]:
        return [item if isinstance(item, Tool) else tool(item) for item in self.tools]

    async def choose(self, env: Env) -> Choice:
        """The provider and the model that this agent means in an environment."""
        if not isinstance(self.model, str | None):
            return Choice(self.model, self.model.name)
        if isinstance(self.provider, str | None):
            return await choose_model(env, (self.model, self.provider))
        if not self.model:
            raise UsageError("Name the model for this provider: Agent(model='ID', provider=...).")
        return Choice(self.provider, self.model)

    def fit(
        self,
        choice: Choice,
        cwd: Path,
        env: Env,
        gate: Gate | None,
        config: Config,
        roster: Roster = BUILT_IN,
    ) -> Setup:
        """Get ready for one run of a session that has `config`."""
        wanted = prefix(self.instructions, [item.spec for item in self._tools], cwd, config)
        wanted.cwd, wanted.agent = str(cwd), self.name
        wanted.provider, wanted.model = choice.provider.name, choice.model
        workspace = LocalWorkspace(cwd, keyless(env, roster))
        fast = partial(self._fast, choice, env, roster)
        return Setup(
            agent=self,
            config=wanted,
            provider=choice.provider,
            tools={item.spec.name: item for item in self._tools},
            workspace=workspace,
            gate=gate,
            size_effort=partial(size_effort, fast=fast, fallback=self.effort),
            briefing=partial(briefing, gate, workspace),
        )

    async def _fast(self, main: Choice, env: Env, roster: Roster) -> tuple[Provider, str]:
        if not isinstance(self.fast_model, str | None):
            return self.fast_model, self.fast_model.name
        if self.fast_model is None:
            return main.provider, fast_model(main)
        if goes_on_at(main.provider.name, main.model, self.fast_model, env, roster):
            return main.provider, self.fast_model
        other = await choose(self.fast_model, None, env, roster)
        return other.provider, other.model


def keyless(env: Env, roster: Roster) -> dict[str, str]:
    """The environment for commands. The keys that it lacks are kept out of the log from now on."""
    names = roster.key_variables
    secrets.remember(*(env.get(name, "") for name in names))
    return {k: v for k, v in env.items() if k not in names and not secrets.holds_key(v)}


async def choose_model(
    env: Env, given: Named, settings: Named = (None, None), roster: Roster = BUILT_IN
) -> Choice:
    """Pick a model and a provider: what was given beats the environment, which beats settings."""
    named = (env.get("TADKA_MODEL"), env.get("TADKA_PROVIDER"))
    return await choose(*layered([given, named, settings], roster), env, roster)
