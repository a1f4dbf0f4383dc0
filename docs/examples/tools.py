"""Tools as methods, with a risk and a timeout, under a gate and a host that shows progress."""

from tadka import Agent, ConsoleHost, Permissions, Runner, ToolError, finish, tool
from tadka.testing import FakeModel, tool_call


class Pantry:
    def __init__(self) -> None:
        self.grams = {"cumin": 40}

    @tool(risk="write", timeout=5)
    async def take(self, spice: str, grams: int) -> dict[str, int]:
        """Take a spice, and get what is left."""
        if self.grams.get(spice, 0) < grams:
            raise ToolError(f"There is too little {spice}. There is: {self.grams}")
        self.grams[spice] -= grams
        return self.grams


model = FakeModel(
    [
        tool_call("take", spice="saffron", grams=1),
        tool_call("finish", summary="No saffron.", status="blocked"),
    ]
)
agent = Agent(model, tools=[Pantry().take, finish])
runner = Runner(agent, host=ConsoleHost(), permissions=Permissions(allow=["take"]))
result = runner.run_sync("Make kheer.")
print(result.status, result.output_text)
