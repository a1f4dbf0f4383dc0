"""How much one call of `read` may show, which depends on the model's window."""

from tadka.context.sizes import BYTES_PER_TOKEN
from tadka.kernel.long_results import MAX_PAGE
from tadka.kernel.run import run_or_none
from tadka.kernel.seams.tool import ToolContext
from tadka.tools.results import BODY_LIMIT

_PAGE_SHARE, _REPLY_SHARE = 3 / 16, 3 / 8
"""The shares of the window for one page, and for all the pages that one reply asks for."""
_SMALLEST_PAGE = 2_500
_BYTES_PER_IMAGE, _MAX_IMAGES = 20_000, 5


async def page_bytes(context: ToolContext) -> int:
    """Return the most bytes of text for one page."""
    run = run_or_none(context)
    if run is None or not (tokens := await run.prepared.window()):
        return BODY_LIMIT
    replies = (each for each in reversed(context.state.messages) if each.role == "assistant")
    calls = reply.calls if (reply := next(replies, None)) else []
    reads = max(sum(call.name == "read" for call in calls), 1)
    share = min(_PAGE_SHARE, _REPLY_SHARE / reads)
    return max(_SMALLEST_PAGE, min(int(share * tokens * BYTES_PER_TOKEN), MAX_PAGE))


def most_images(room: int) -> int:
    """Return how many images may go with a page of `room` bytes."""
    return min(1 + room // _BYTES_PER_IMAGE, _MAX_IMAGES)
