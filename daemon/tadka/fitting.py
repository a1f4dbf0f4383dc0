"""Getting an agent ready for a run: its model, its tools and its prompt, in a folder."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tadka import delegation
from tadka.agent import Agent
from tadka.context.compaction import compact
from tadka.context.effort import size_effort
from tadka.context.prompt import briefing, prefix
from tadka.kernel import secrets
from tadka.kernel.errors import TadkaError
from tadka.kernel.provider import Catalogue, Provider
from tadka.kernel.run import Setup
from tadka.kernel.seams import Gate
from tadka.kernel.state import State
from tadka.kernel.tool import Tool
from tadka.programs import ProgramTool, stubs
from tadka.providers.choice import BUILT_IN, Choice, choose, fast_model, goes_on_at
from tadka.providers.fenced import FencedPrograms
from tadka.providers.roster import Env, Roster
from tadka.tools import finish
from tadka.tools.discovery import search_tools
from tadka.workspace import LocalWorkspace


@dataclass(frozen=True, kw_only=True)
class Fitted(Setup):
    """With what its children inherit."""

    fitter: "Fitter"
    choice: Choice


@dataclass(frozen=True)
class Fitter:
    cwd: Path
    env: Env
    gate: Gate | None = None
    roster: Roster = BUILT_IN
    wrap: Callable[[Tool], Tool] = lambda tool: tool

    async def model_for(self, agent: Agent[Any], inherited: Choice) -> Choice:
        return (
            await agent.choose(self.env, self.roster)
            if agent.model or agent.provider
            else inherited
        )

    async def fit(self, first: Agent[Any], choice: Choice, state: State) -> Fitted:
        """For `first`, whose model is `choice`, or for the agent that it has handed over to."""
        team = first.team()
        agent = team.get(state.config.agent or "", first) if state.config.handed_from else first
        own = choice if agent is first else await self.model_for(agent, choice)
        shown, hidden = self._tools(agent, first, own)
        if agent.fenced_programs:
            shown, hidden = _only_program(shown, hidden)
        sections = [agent.instructions.strip()]
        if agent.fenced_programs:
            functions = (
                stubs.signature(t.spec) for t in hidden if t.spec.name not in _methods(agent)
            )
            sections.append("A program has these functions:\n" + "\n".join(functions))
        specs = [each.spec for each in shown]
        refs = [stubs.described(agent.bound_refs, {})] * bool(agent.refs)
        config = prefix("\n\n".join([*sections, *refs]), specs, self.cwd, state.config)
        config.cwd, config.agent = str(self.cwd), agent.name
        config.provider, config.model = choice.provider.name, choice.model
        workspace = LocalWorkspace(self.cwd, keyless(self.env, self.roster))
        return Fitted(
            agent=agent,
            config=config,
            provider=FencedPrograms(own.provider) if agent.fenced_programs else own.provider,
            model=own.model,
            tools={each.spec.name: self.wrap(each) for each in (*hidden, *shown)},
            workspace=workspace,
            gate=self.gate,
            size_effort=partial(
                size_effort, fast=partial(self._fast, agent, own), fallback=agent.effort
            ),
            briefing=briefing,
            window=_Window(agent, own),
            compact=compact,
            output=first.output or agent.output,
            fitter=self,
            choice=own,
        )

    def _tools(
        self, agent: Agent[Any], first: Agent[Any], choice: Choice
    ) -> tuple[list[Tool], list[Tool]]:
        """Those that the model is shown, and those that it is not."""

        async def fit_child(child: Agent[Any], state: State) -> Setup:
            # It needs no gate of its own, since every call passes its ancestors'.
            return await replace(self, gate=None).fit(
                child, await self.model_for(child, choice), state
            )

        def made(items: Sequence[Any]) -> list[Tool]:
            tools = map(agent.as_tool, items)
            return [delegation.as_tool(t, fit_child) if isinstance(t, Agent) else t for t in tools]

        shown, deferred = made(agent.tools), made(agent.deferred_tools)
        shown += [delegation.task(agent.subagents, fit_child)] if agent.subagents else []
        heirs = [each for each in agent.subagents if each.takes_over] + [first] * (
            agent is not first
        )
        shown += [delegation.transfer(heirs, first.name)] if heirs else []
        if agent.refs or agent.fenced_programs:
            shown = [each for each in shown if each.spec.name != "program"]
            deferred = [each for each in deferred if each.spec.name != "program"]
            shown.append(ProgramTool(agent.bound_refs))

        async def all_deferred() -> list[Tool]:
            return deferred

        if deferred and not agent.fenced_programs:
            shown.append(search_tools([each.spec.name for each in deferred], all_deferred))
        names = {each.spec.name for each in (*shown, *deferred)}
        hidden = [*deferred, *_methods(agent).values()]
        return shown, hidden + [finish] * ("program" in names and "finish" not in names)

    async def _fast(self, agent: Agent[Any], main: Choice) -> tuple[Provider, str]:
        if not isinstance(agent.fast_model, str | None):
            return agent.fast_model, agent.fast_model.name
        if agent.fast_model is None:
            return main.provider, fast_model(main)
        if goes_on_at(main.provider.name, main.model, agent.fast_model, self.env, self.roster):
            return main.provider, agent.fast_model
        other = await choose(agent.fast_model, None, self.env, self.roster)
        return other.provider, other.model


def _methods(agent: Agent[Any]) -> dict[str, Tool]:
    return {each.spec.name: each for ref in agent.bound_refs for each in ref.methods.values()}


def _only_program(shown: list[Tool], hidden: list[Tool]) -> tuple[list[Tool], list[Tool]]:
    rest = [each for each in shown if each.spec.name not in ("program", "transfer")]
    return [each for each in shown if each.spec.name == "program"], [*rest, *hidden]


class _Window:
    """Looked up once in a run."""

    def __init__(self, agent: Agent[Any], choice: Choice) -> None:
        self._tokens, self._choice = agent.context_window, choice
        self._known = agent.context_window is not None

    async def __call__(self) -> int | None:
        if not self._known and isinstance(provider := self._choice.provider, Catalogue):
            self._known = True
            with suppress(TadkaError):  # The request itself will say what is wrong.
                self._tokens = (await provider.describe(self._choice.model)).context_window
        return self._tokens


def keyless(env: Env, roster: Roster) -> dict[str, str]:
    """The environment for commands. The keys that it lacks are kept out of the log from now on."""
    names = roster.key_variables
    secrets.remember(*(env.get(name, "") for name in names))
    return {k: v for k, v in env.items() if k not in names and not secrets.holds_key(v)}
