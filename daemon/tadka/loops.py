"""The loops that come with Tadka. A user could have written each."""

from tadka.kernel.calls import use_tools
from tadka.kernel.loop import loop, waiting_for_user
from tadka.kernel.run import Run
from tadka.kernel.think import think


@loop(until=waiting_for_user)
async def default_loop(run: Run) -> None:
    """Think and use tools until the model answers in words."""
    await think(run)
    await use_tools(run)
