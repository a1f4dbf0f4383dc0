"""A loop of your own: draft, then revise until the answer is short enough."""

from tadka import Agent, Run, Runner, State, loop, think
from tadka.testing import FakeModel


def is_short(state: State) -> bool:
    return 0 < len(state.answer.split()) <= 3


@loop(until=is_short, limit=5)
async def revise(run: Run) -> None:
    if run.turns:
        run.state.add_notice("Too long. Use three words at most.")
    await think(run)


model = FakeModel(["Spices fried briefly in hot oil.", "Tempered spices."])
result = Runner(Agent(model, loop=revise)).run_sync("What is tadka?")
print(result.output_text, result.stopped_by)
