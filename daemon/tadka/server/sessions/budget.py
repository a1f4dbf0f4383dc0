"""The one limit on cost that a set of attempts shares. What they have spent is in their logs."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from tadka.kernel.errors import LimitReached, NotFound
from tadka.kernel.state.state import State
from tadka_protocol.events import MessageAdded, RunStarted
from tadka_protocol.messages import Usage


class Budget:
    def __init__(self, limit: float) -> None:
        self._limit = limit
        self.states: dict[str, State] = {}
        """Each attempt's state. A session that is opened again replaces its own."""

    def check(self) -> None:
        """Raise `LimitReached` if the attempts may make no further request."""
        spent = sum((state.usage for state in self.states.values()), Usage())
        if not spent.requests:
            return
        if spent.cost is None:
            raise LimitReached(
                f"The attempts may cost ${self._limit:g}, but their model's cost is unknown. Give "
                "it `prices` under `models` in settings.json, or try without a limit on the cost.",
                "max_cost",
            )
        if spent.cost and spent.cost >= self._limit:
            raise LimitReached(
                f"The attempts have cost ${spent.cost:.4f} together, and their limit is "
                f"${self._limit:g}. To go on with this one regardless, send it a new prompt.",
                "max_cost",
            )


class Budgets:
    """The budgets of the attempts that are at work."""

    def __init__(self, read: Callable[[str], Awaitable[State]]) -> None:
        self._read = read
        self._in_use: WeakValueDictionary[str, Budget] = WeakValueDictionary()

    async def check_for(self, state: State) -> Callable[[], None] | None:
        """Return what to call before each request of a session's run, if it shares a budget."""
        attempts = state.config.attempts
        if (
            not attempts
            or attempts.max_cost is None
            or state.session_id not in attempts.session_ids
        ):
            return None
        if _has_later_prompt(state):
            return None
        budget = self._in_use.setdefault(attempts.session_ids[0], Budget(attempts.max_cost))
        budget.states[state.session_id] = state
        for session_id in attempts.session_ids:
            if session_id not in budget.states:
                with suppress(NotFound):
                    budget.states.setdefault(session_id, await self._read(session_id))
        return budget.check


def _has_later_prompt(state: State) -> bool:
    """Whether the user has begun a run with new words. An empty prompt only continues the first."""
    starts = {event.prompt_id for event in state.history if isinstance(event, RunStarted)}
    said = (x for x in state.history if isinstance(x, MessageAdded) and x.message.role == "user")
    return sum(event.prompt_id in starts for event in said) > 1
