"""Sends a review's comments to the model, as one prompt."""

import asyncio

from tadka.kernel.errors import UsageError
from tadka.kernel.session import Env
from tadka.server.review import comments
from tadka.server.review.waiting import Review
from tadka.server.sessions.live import LiveSession
from tadka_protocol.events import Commented
from tadka_protocol.methods import PromptParams


async def send_comments(live: LiveSession, env: Env, params: PromptParams) -> str:
    """Prompt with the comments after the prompt's own text, and return the run's id."""
    async with live.checkpoints.reviewing:
        if known := live.state.prompts.get(params.prompt_id or ""):
            return known
        review = await Review.of(live.checkpoints, env)
        waiting = await asyncio.to_thread(comments.placed, review, comments.unsent(review.history))
        if not waiting:
            raise UsageError("There are no comments to send. Comment on some lines first.")
        text = f"{params.text}\n\n{comments.as_prompt(waiting)}".lstrip()
        run_id = await live.prompt(params.model_copy(update={"text": text}), env)
        live.log.record(Commented(removed=[each.comment_id for each in waiting]))
        return run_id
