"""Delegating with `task`, then handing the conversation over with `transfer`."""

from tadka import Agent, Runner
from tadka.testing import FakeModel, tool_call

scout = Agent(FakeModel(["Order 7 never shipped."]), name="scout", description="Looks up orders.")
billing = Agent(FakeModel(["You are refunded."]), name="billing", description="Handles refunds.")
script = [
    tool_call("task", agent="scout", prompt="Where is order 7?"),
    tool_call("transfer", agent="billing"),
]
desk = Agent(FakeModel(script), name="desk", subagents=[scout, billing])
result = Runner(desk).run_sync("Order 7 is late.")
print(result.output_text, result.usage.requests)
