"""A page of `read` fits the model's window."""

import pytest

from tadka import Agent, Runner, coding_tools
from tadka.testing import FakeModel, tool_call

LINE = "    total = add(total, price_of(item), rounding=HALF_EVEN)  # é\n"


async def pages(folder, window, *replies):
    """Return what the model was given for its last reply."""
    (folder / "a.py").write_text(LINE * 2000)
    model = FakeModel([*replies, "ok"])
    agent = Agent(model, tools=coding_tools()[:1], context_window=window, elide=True)
    await Runner(agent, folder).run("go")
    last = [message for message in model.requests[-1].messages if message.role == "tool"][-1]
    return [result.text for result in last.content]


async def test_a_source_file_of_2000_lines_is_one_call_in_a_window_of_200000(tmp_path):
    (page,) = await pages(tmp_path, 200_000, tool_call("read", path="a.py"))
    assert page == "".join(f"{n}\t{LINE}" for n in range(1, 2001)).rstrip()


@pytest.mark.parametrize(("window", "size"), [(8_000, 6_000), (32_000, 24_000), (None, 22_000)])
async def test_a_smaller_window_gets_a_smaller_page(tmp_path, window, size):
    (page,) = await pages(tmp_path, window, tool_call("read", path="a.py"))
    lines, _, note = page.rpartition("\n")
    assert size - 100 < len(lines.encode()) < size
    assert note.endswith(f"Continue with offset={page.count(chr(10)) + 1}.]")


async def test_the_reads_of_one_reply_share_the_room(tmp_path):
    calls = [tool_call("read", path="a.py", offset=n) for n in range(1, 7)]
    found = await pages(tmp_path, 200_000, calls)
    assert [round(len(page.encode()), -3) for page in found] == [50_000] * 6
