"""What an empty `find` or `search` suggests."""

import pytest

from tadka import Agent, Permissions, Runner, coding_tools
from tadka.testing import FakeModel, tool_call


@pytest.fixture
def repo(box):
    box.put(".gitignore", "build/\n")
    box.put("README.md", "Hello\n")
    box.put("src/shop/cart.py", "def total(items):\n    return items[0]\n")
    box.put("build/out.js", "compiled\n")
    return box


async def hint_for(box, tool, **args):
    [text] = await results_of(box, [tool_call(tool, **args)])
    return text.rpartition("o matches." if tool == "search" else "No files match.")[2].strip()


@pytest.mark.parametrize(
    ("tool", "args", "step"),
    [
        ("find", {"pattern": "def total"}, 'search(pattern="def total")'),
        ("find", {"pattern": "*total*", "path": "src"}, 'search(pattern="total", path="src")'),
        ("find", {"pattern": "total("}, r'search(pattern="total\\(")'),
        ("find", {"pattern": "src/*.py"}, 'find(pattern="src/**/*.py")'),
        ("find", {"pattern": "./*.py"}, 'find(pattern="**/*.py")'),
        ("find", {"pattern": "shop/*.py"}, 'find(pattern="**/shop/*.py")'),
        ("find", {"pattern": "shop"}, 'find(pattern="**/shop/**")'),
        ("find", {"pattern": "*.md", "path": "src"}, 'find(pattern="*.md")'),
        ("search", {"pattern": "cart.py"}, 'find(pattern="cart.py")'),
        ("search", {"pattern": "*.py"}, 'find(pattern="*.py")'),
        ("search", {"pattern": r".*\.py"}, 'find(pattern="*.py")'),
        ("search", {"pattern": "hello"}, 'search(pattern="hello", ignore_case=true)'),
        ("search", {"pattern": "Total("}, r'search(pattern="Total\\(", ignore_case=true)'),
        ("search", {"pattern": "items[0]"}, r'search(pattern="items\\[0\\]")'),
        ("search", {"pattern": r"Hello\|Bye"}, 'search(pattern="Hello|Bye")'),
        ("search", {"pattern": "^  return  items"}, r'search(pattern="^\\s*return\\s*items")'),
        ("search", {"pattern": "Hello", "glob": "*.py"}, 'search(pattern="Hello")'),
        ("search", {"pattern": "Hello", "path": "src"}, 'search(pattern="Hello")'),
        ("search", {"pattern": "compiled"}, 'search(pattern="compiled", path="build/out.js")'),
    ],
)
async def test_an_empty_result_names_a_call_that_finds_something(repo, tool, args, step):
    assert (await hint_for(repo, tool, **args)).endswith(f" call {step}.")
    calls = {name: lambda name=name, **args: repo.ok(name, **args) for name in ("find", "search")}
    assert not (await eval(step, {**calls, "true": True})).startswith("No ")


@pytest.mark.parametrize(
    ("tool", "pattern", "hint"),
    [
        ("find", "*.js", "Only ignored files match, such as build/out.js."),
        ("find", "readme", "Did you mean README.md?"),
        ("find", "*.rs", ""),
        ("search", "absent.py", ""),
    ],
)
async def test_other_hints_name_a_file_and_none_is_a_mere_guess(repo, tool, pattern, hint):
    assert await hint_for(repo, tool, pattern=pattern) == hint


async def results_of(box, calls, tools=None, **rules):
    model = FakeModel([calls, "done"])
    agent = Agent(model, tools=tools or coding_tools())
    await Runner(agent, box.cwd, permissions=Permissions(**rules)).run("go")
    return [result.text for result in model.requests[-1].messages[-1].content]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["deny", "ask"])
async def test_no_mode_and_no_hint_tells_of_a_file_that_may_not_be_read(repo, kind):
    searches = [
        *({"pattern": "total", "output": output} for output in ("files", "count")),
        {"pattern": r"total.*\n", "context": 2},
        *({"pattern": pattern} for pattern in ("TOTAL", "compiled", "cart.py")),
        {"pattern": "total", "path": "README.md"},
    ]
    calls = [tool_call("search", **args) for args in searches]
    calls += [tool_call("find", pattern=pattern) for pattern in ("total", "*.js", "build/*")]
    results = await results_of(repo, calls, **{kind: ["read(src/**)", "read(build/**)"]})
    assert results == ["No matches."] * 7 + ["No files match."] * 3


async def test_a_hint_needs_the_other_tool_and_obeys_its_rules(repo):
    only_find = [tool for tool in coding_tools() if tool.spec.name == "find"]
    for limits in ({"deny": ["search"]}, {"deny": ["search(src/**)"]}, {"tools": only_find}):
        calls = [tool_call("find", pattern="total")]
        assert await results_of(repo, calls, **limits) == ["No files match."]
    assert "call search" in (await results_of(repo, [tool_call("find", pattern="total")]))[0]
