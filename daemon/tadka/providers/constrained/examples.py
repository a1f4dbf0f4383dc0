"""The example exchanges that start a small model's conversation."""

from collections.abc import Sequence

from tadka.providers.constrained.progress import Goal
from tadka.providers.constrained.shown_tools import edits_files, has_tool, own_key
from tadka_protocol.messages import Message, Text, ToolCall, ToolResult, ToolSpec

Step = tuple[dict[str, str], str]
"""The fields of a reply, and the result of the call that it makes."""


def examples(tools: Sequence[ToolSpec], has_goal: bool) -> list[Message]:
    """Return a few short exchanges, which use the real tools if they are the usual ones."""

    def exchange(goal: Goal, request: str, *steps: Step, answer: str) -> list[Message]:
        messages = [Message(role="user", content=[Text(text=request)])]
        first = {own_key("wanted", tools): goal.value} if has_goal else {}
        for fields, text in steps:
            call = ToolCall(name="example", opaque={"reply": first | fields})
            result = ToolResult(call_id=call.id, name=call.name, content=[Text(text=text)])
            messages.append(Message(role="assistant", content=[call]))
            messages.append(Message(role="tool", content=[result]))
            first = {}
        last = Text(text=answer, opaque={"reply": first})
        return [*messages, Message(role="assistant", content=[last])]

    def step(tool: str, result: str, **args: str) -> Step:
        return {own_key("tool", tools): tool, **args}, result

    shown = exchange(Goal.ANSWER, "Hello!", answer="Hello! How can I help?")
    if not has_tool(tools, "read", "path"):
        return shown + exchange(
            Goal.ANSWER,
            "Where is parcel 52?",
            step("track_parcel", "In Lyon", parcel="52"),
            answer="Parcel 52 is in Lyon.",
        )
    if edits_files(tools) and not has_goal:
        old, new = "size = 10", "size = 20"
        shown += exchange(
            Goal.CHANGE,
            "Set size to 20 in box.py.",
            step("read", f"color = 'red'\n{old}", path="box.py"),
            step("replace_line", "Edited box.py.", path="box.py", line=old, new=new),
            answer="I set size to 20 in box.py.",
        )
    if has_goal:
        found = step("search", "box.py:2:    def area(self):", pattern="area")
        old, new = "return self.width + self.height", "return self.width * self.height"
        shown += exchange(
            Goal.CHANGE,
            "Box(2, 3).area() gives 5, but should give 6. Fix that.",
            *([found] if has_tool(tools, "search", "pattern") else []),
            step("read", f"class Box:\n    def area(self):\n        {old}", path="box.py"),
            step("replace_line", "Edited box.py.", path="box.py", line=old, new=new),
            answer="area now multiplies the width by the height.",
        )
        found = step("search", "box.py:9:SIZE = 10", pattern="SIZE")
        shown += exchange(
            Goal.CHANGE,
            "The usual SIZE should be 20.",
            *([found] if has_tool(tools, "search", "pattern") else []),
            step(
                "replace_line", "Edited box.py.", path="box.py", line="SIZE = 10", new="SIZE = 20"
            ),
            answer="SIZE is now 20.",
        )
        shown += exchange(
            Goal.ADD_LINE,
            "Add limes to the list of fruit in shop.py.",
            step("read", "FRUIT = [\n    'figs',\n    'plums',\n]", path="shop.py"),
            step("insert_line", "Edited shop.py.", path="shop.py", line="'figs',", new="'limes',"),
            answer="FRUIT now has limes.",
        )
        shown += exchange(
            Goal.REMOVE,
            "Take plums out of it.",
            step("delete_line", "Edited shop.py.", path="shop.py", line="'plums',"),
            answer="I took plums out of FRUIT.",
        )
        function = "def count():\n    return len(FRUIT)"
        shown += exchange(
            Goal.ADD_FUNCTION,
            "Give shop.py a function count() that says how many there are.",
            step("append", "Edited shop.py.", path="shop.py", new=function),
            answer="I added count().",
        )
    return shown + exchange(
        Goal.ANSWER,
        "Which day is the trip, according to plans/trip.txt?",
        step("read", "Trip to the lake\nWe leave on Friday at noon.", path="plans/trip.txt"),
        answer="The trip is on Friday.",
    )
