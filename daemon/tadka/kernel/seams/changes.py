"""What tells a session which files a run has changed."""

from typing import Protocol

from tadka.kernel.state.open_run import OpenRun
from tadka_protocol.events import RunChanges


class ChangeReporter(Protocol):
    """Sums up a run's changes as it ends. A summary is None if there is nothing to say."""

    def at_once(self, run: OpenRun) -> RunChanges | None:
        """Sum up what the log shows by now."""

    def has_work(self, run: OpenRun) -> bool:
        """Whether `in_full` may find out more than `at_once`."""

    async def in_full(self, run: OpenRun) -> RunChanges | None:
        """Sum up after waiting for the last call's record, and with the lines counted."""
