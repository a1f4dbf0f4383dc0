"""A batch: which tasks are left, how many run at once, and how much each may spend."""

import asyncio
from argparse import Namespace
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from tadka_clients.batch import tasks as task_file
from tadka_clients.batch.ledger import Ledger
from tadka_clients.batch.performing import perform
from tadka_clients.batch.report import Progress, summary
from tadka_clients.batch.tasks import Order, Result, Task
from tadka_clients.cli.terminal import say, show
from tadka_clients.client import Client

Perform = Callable[[Order, Callable[[str], None], str | None], Awaitable[Result]]

_MOST_PROBLEMS = 20
_FOR_THE_SESSION = ("model", "provider", "agent", "mode", "effort", "allow", "deny")


def main(args: Namespace) -> int:
    source, ledger = Path(args.tasks), Ledger(Path(args.out))
    tasks, problems = task_file.read(source, is_local=not args.temporal)
    if ledger.path.exists() and ledger.path.samefile(source):
        problems.append("--out is the tasks' own file. Name another.")
    if problems or not tasks:
        more = [f"And {len(problems) - _MOST_PROBLEMS:,} more."] * (len(problems) > _MOST_PROBLEMS)
        say("\n".join([*problems[:_MOST_PROBLEMS], *more] or [f"{source} has no task."]))
        say("Nothing was run.")
        return 2
    with ledger.held():
        if args.retry_failed:
            ids = {task.id for task in tasks} & ledger.results.keys()
            ledger.forget({each for each in ids if not ledger.results[each].succeeded})
        batch = _Batch(tasks, ledger, args)
        try:
            asyncio.run(batch.run())
        finally:
            batch.progress.erase()
            checks = sum(bool(task.check) for task in tasks if task.id in ledger.results)
            show(summary(batch.results, len(tasks), checks))
    if batch.left:
        say(f"{batch.why_stopped} Run it again with a higher --max-cost, or with none.")
        return 3
    if all(result.succeeded for result in batch.results):
        return 0
    say(f"{ledger.path} says what went wrong. --retry-failed runs those tasks again.")
    return 1


class _Batch:
    def __init__(self, tasks: list[Task], ledger: Ledger, args: Namespace) -> None:
        self._tasks, self._ledger, self._args = tasks, ledger, args
        self.left = deque(task for task in tasks if task.id not in ledger.results)
        self.progress = Progress(len(tasks), self.results)
        self.why_stopped = ""
        self._jobs = args.jobs or (100 if args.temporal else 4)
        self._spent = 0.0
        self._shares: dict[str, float] = {}
        for result in self.results:
            self._count(result)

    @property
    def results(self) -> list[Result]:
        known = self._ledger.results
        return [known[task.id] for task in self._tasks if task.id in known]

    async def run(self) -> None:
        args = self._args
        session = {name: getattr(args, name) for name in _FOR_THE_SESSION if getattr(args, name)}
        if not self.left:
            return
        if args.temporal:
            place = import_module("tadka_clients.batch.cluster").submitting(
                args.temporal, args.queue
            )
        else:
            place = _locally(session, self.left)
        async with place as carry_out:
            self.progress.draw(self._spent)
            lanes = [asyncio.create_task(self._lane(carry_out, session)) for _ in range(self._jobs)]
            try:
                await asyncio.gather(*lanes)
            finally:
                for lane in lanes:
                    lane.cancel() if not lane.cancelling() else None
                await asyncio.wait(lanes)

    async def _lane(self, carry_out: Perform, session: dict[str, object]) -> None:
        args, ledger = self._args, self._ledger
        while self.left and not self.why_stopped:
            share = self._share()
            task = self.left.popleft()
            self._shares[task.id] = share or 0
            limits = {"max_turns": args.max_turns, "check_seconds": args.check_seconds}
            order = Order(task=task, session=session, max_cost=share, **limits)
            starting = partial(ledger.start, task.id)
            result = await carry_out(order, starting, ledger.started.get(task.id) or None)
            del self._shares[task.id]
            ledger.finish(result)
            self._count(result)
            self.progress.ended(result)
            self.progress.draw(self._spent)

    def _share(self) -> float | None:
        """What is left of the cap, split among the tasks that can start now."""
        if (cap := self._args.max_cost) is None:
            return None
        places = min(self._jobs - len(self._shares), len(self.left))
        return float(max(cap - self._spent - sum(self._shares.values()), 0) / places)

    def _count(self, result: Result) -> None:
        self._spent += result.usage.cost or 0
        if (cap := self._args.max_cost) is None:
            return
        if result.usage.cost is None and result.usage.requests:
            self.why_stopped = (
                f"The cost of the task {result.id} is unknown, so the cap can't hold."
            )
        elif self._spent >= cap:
            self.why_stopped = f"The batch has cost ${self._spent:.4f}, and its cap is ${cap:g}."


@asynccontextmanager
async def _locally(session: dict[str, Any], tasks: Iterable[Task]) -> AsyncIterator[Perform]:
    async with Client() as client:
        # A wrong flag or a missing key would fail every task, so it is found out first.
        if plain := next((task for task in tasks if not (task.model or task.agent)), None):
            await (await client.new(plain.cwd or ".", **session)).delete()
        yield partial(perform, client)
