"""The one limit on cost that a set of attempts shares. What they have spent is in their logs."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from tadka.kernel.errors import LimitReached, NotFound
from tadka.kernel.state.state import State
from tadka_protocol.events import MessageAdded, RunStarted
from tadka_protocol.messages import Usage

_TO_GO_ON = "To go on with this one regardless, send it a prompt with words."


class Budget:
    """What a set of attempts may cost together, and the sessions that spend it."""

    def __init__(self, limit: float, count: int) -> None:
        self._limit, self._count = limit, count
        self.states: dict[str, State] = {}
        """Each attempt's state. A session that is opened again replaces its own."""

    def stop_if_spent(self) -> None:
        """Raise `LimitReached` if the attempts may make no further request."""
        if len(self.states) < self._count:
            raise LimitReached(
                f"The attempts may cost ${self._limit:g} together, but what a deleted one has cost "
                f"is no longer known. {_TO_GO_ON}",
                "max_cost",
            )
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
                f"${self._limit:.4f}. {_TO_GO_ON}",
                "max_cost",
            )


class Budgets:
    """The budgets of the attempts that are at work."""

    def __init__(self, read: Callable[[str], Awaitable[State]]) -> None:
        self._read = read
        self._in_use: WeakValueDictionary[str, Budget] = WeakValueDictionary()

    async def stopper_for(self, state: State) -> Callable[[], None] | None:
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
        fresh = Budget(attempts.max_cost, len(attempts.session_ids))
        budget = self._in_use.setdefault(attempts.session_ids[0], fresh)
        budget.states[state.session_id] = state
        for session_id in attempts.session_ids:
            if session_id not in budget.states:
                with suppress(NotFound):
                    budget.states.setdefault(session_id, await self._read(session_id))
        return budget.stop_if_spent


def _has_later_prompt(state: State) -> bool:
    """Whether the user has begun a run with new words. An empty prompt only continues the first."""
    starts = {event.prompt_id for event in state.history if isinstance(event, RunStarted)}
    said = (x for x in state.history if isinstance(x, MessageAdded) and x.message.role == "user")
    return sum(event.prompt_id in starts for event in said) > 1
