"""Which events of a log still make up its conversation, after any number of rewinds."""

from collections.abc import Sequence

from tadka_protocol.events import Event, MessageAdded, Rewound, RunStarted


def current_events(history: Sequence[Event], at: int | None = None) -> list[Event]:
    """Return the events that made up the conversation after the event `at`.

    A rewind of the conversation skips back to its target.
    """
    events: list[Event] = []
    seq = len(history) if at is None else min(at, len(history))
    while seq > 0:
        events.append(event := history[seq - 1])
        seq -= 1
        if isinstance(event, Rewound) and event.conversation:
            seq = min(event.at, seq)
    return events[::-1]


def prompts(history: Sequence[Event]) -> list[tuple[int, MessageAdded]]:
    """List the prompts that no rewind took back, each with the number of the event before it."""
    events = current_events(history)
    starts = {event.prompt_id: event.seq for event in events if isinstance(event, RunStarted)}
    return [
        ((starts.get(event.prompt_id) or event.seq or 1) - 1, event)
        for event in events
        if isinstance(event, MessageAdded) and event.prompt_id and event.message.role == "user"
    ]


def to_redo(history: Sequence[Event]) -> Rewound | None:
    """Find the latest rewind since the last run that has not itself been undone."""
    rewinds: list[Rewound] = []
    for event in history:
        if isinstance(event, RunStarted):
            rewinds.clear()
        elif isinstance(event, Rewound) and rewinds and event.at + 1 == rewinds[-1].seq:
            rewinds.pop()
        elif isinstance(event, Rewound):
            rewinds.append(event)
    return rewinds[-1] if rewinds else None


def last_seq_of(history: Sequence[Event], *kinds: type[Event]) -> int:
    """Return the number of the latest event of these kinds, even if it was rewound, or 0."""
    return next((event.seq or 0 for event in reversed(history) if isinstance(event, kinds)), 0)
