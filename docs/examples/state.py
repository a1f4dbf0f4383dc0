"""A stored conversation: resume it, take it back to a snapshot, and fork it."""

from tempfile import TemporaryDirectory

from tadka import Agent, Runner
from tadka.store import SqliteStore
from tadka.testing import FakeModel

agent = Agent(FakeModel(["Noted.", "Paneer.", "Dal.", "Chana."]))
with TemporaryDirectory() as folder, SqliteStore(f"{folder}/sessions.db") as store:
    first = Runner(agent, store=store)
    first.run_sync("I am vegan.")

    state = store.load(first.state.session_id)  # Any process can do this.
    runner, before = Runner(agent, state=state, store=store), state.snapshot()
    runner.run_sync("Dinner?")
    state.restore(before).add_notice("Paneer is not vegan.")
    other = Runner(agent, state=state.fork())
    print(runner.run_sync("Dinner?").output_text, other.run_sync("Lunch?").output_text)
