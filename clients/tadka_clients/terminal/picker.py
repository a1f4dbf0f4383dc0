"""A list to choose from, narrowed by what is typed."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from tadka_clients.terminal.lines import ACCENT, BOLD, DIM, Line, fitted, length

ROWS = 8


@dataclass
class Item:
    value: str
    label: str
    about: Line


@dataclass
class Picker:
    items: list[Item]
    chosen: Callable[[str], Awaitable[None]]
    place: int = 0

    def matching(self, typed: str) -> list[Item]:
        def text(item: Item) -> str:
            return " ".join([item.label, item.value, *(text for _, text in item.about)]).lower()

        return [item for item in self.items if all(w in text(item) for w in typed.lower().split())]

    def current(self, typed: str) -> Item | None:
        items = self.matching(typed)
        return items[self.place % len(items)] if items else None

    def lines(self, typed: str, room: int) -> Iterator[Line]:
        items = self.matching(typed)
        yield from menu(items, self.place % len(items), room) if items else [[(DIM, "  No match")]]


def menu(items: list[Item], place: int | None, room: int) -> Iterator[Line]:
    start = max(0, min((place or 0) - ROWS // 2, len(items) - ROWS))
    shown = items[start : start + ROWS]
    widest = max(length([("", item.label)]) for item in shown)
    column = min(widest, room * 3 // 5 if any(length(item.about) for item in shown) else room - 2)
    for number, item in enumerate(shown, start):
        style = f"{BOLD} {ACCENT}" if number == place else ""
        label = fitted([(style, item.label)], column)
        gap = ("", " " * (column - length(label) + 2))
        about = [gap, *item.about] if length(item.about) else []
        yield fitted([(style, "› " if number == place else "  "), *label, *about], room)
    if len(items) > ROWS:
        yield [(DIM, f"  {(place or 0) + 1} of {len(items)}")]
