"""Telling the session that started some attempts of their questions, and of how they ended."""

import asyncio
from contextlib import suppress

from tadka.kernel.errors import NotFound, TadkaError
from tadka.server.attempts.report import report_on
from tadka.server.sessions.hub import Hub
from tadka_protocol.events import Attempts, Info
from tadka_protocol.text import one_line


def keep_informed(hub: Hub, session_id: str, attempts: Attempts) -> None:
    """Follow the attempts in the background, and tell whichever clients have the session open."""

    def tell(text: str, is_table: bool | None = None) -> None:
        if live := hub.open.get(session_id):
            live.log.tell(Info(text=text, is_table=is_table))

    async def follow(number: int, attempt_id: str) -> None:
        told: set[str] = set()
        with suppress(NotFound):
            async with hub.use(attempt_id) as live:
                session, state = live.session, live.state
                while session.status != "idle":
                    for question in (q for key, q in state.questions.items() if key not in told):
                        title = one_line(question.title, 100)
                        tell(f"Attempt {number} waits for an answer in `tadka inbox`: {title}")
                    told.update(state.questions)
                    await live.log.until(
                        lambda: session.status == "idle" or state.questions.keys() - told
                    )

    async def follow_all() -> None:
        try:
            await asyncio.gather(*(follow(*each) for each in enumerate(attempts.session_ids, 1)))
            tell((await report_on(hub, attempts)).summary, is_table=True)
        except TadkaError as error:
            tell(f"Can't report on the attempts. {error}")

    hub.in_background(follow_all())
