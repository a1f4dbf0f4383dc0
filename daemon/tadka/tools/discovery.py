"""The `search_tools` tool, which finds deferred tools and has them shown from the next turn on."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from tadka.kernel.function import tool
from tadka.kernel.tool import Tool, ToolContext
from tadka.kernel.toolbox import Toolset, absences
from tadka_protocol.events import Activated
from tadka_protocol.messages import ToolSpec

MAX_FOUND = 5
_MOST_NAMES = 600
"""Characters, in the description."""


def search_tools(own: Sequence[Tool], sets: Sequence[Toolset]) -> Tool:
    names = [*(each.spec.name for each in own), *(f"{each.prefix}*" for each in sets)]

    async def search_tools(context: ToolContext, query: str) -> str:
        is_own = set(query.replace(",", " ").split()) <= set(names)
        missing = [] if is_own else await absences(sets)
        specs = [each.spec for each in (*own, *(t for s in sets for t in s.tools.values()))]
        if not (found := ranked(query, specs)[:MAX_FOUND]):
            every = _listed([spec.name for spec in specs], 2000)
            return "\n".join([f"No tool matches. There are: {every or 'none'}.", *missing])
        if new := [spec for spec in found if spec not in context.state.tools]:
            context.record(Activated(tools=new))
        lines = (f"{spec.name}: {spec.description.partition(chr(10))[0][:200]}" for spec in found)
        return "\n".join(["You can call these from now on:", *lines, *missing])

    search_tools.__doc__ = f"Find and load more tools by keyword. There are: {_listed(names)}."
    return tool(risk="read")(search_tools)


def _listed(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    text = ", ".join(names)
    return text if len(text) <= most else f"{text[:most].rpartition(', ')[0]}, and more"


def ranked(query: str, specs: Sequence[ToolSpec]) -> list[ToolSpec]:
    """A rare word counts for more than a common one, and a name for more than a description."""
    if exact := [
        spec for spec in specs if spec.name in re.split(r"[\s,:]+", query) and "_" in spec.name
    ]:
        return exact
    wanted = _words(query[:1000])
    names = [_words(spec.name) for spec in specs]
    texts = [
        _words(" ".join([spec.description[:2000], *spec.input_schema.get("properties", ())])) | name
        for spec, name in zip(specs, names, strict=True)
    ]
    counts = Counter(word for text in texts for word in text & wanted)
    scores = [
        sum(math.log(1 + len(specs) / counts[w]) * (3 if w in name else 1) for w in text & wanted)
        for name, text in zip(names, texts, strict=True)
    ]
    best = max(scores, default=0)
    order = sorted(range(len(specs)), key=lambda n: (-scores[n], len(specs[n].name)))
    return [specs[n] for n in order if scores[n] and scores[n] >= best / 2]


def _words(text: str) -> set[str]:
    """Split at humps too, and without the commonest endings."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word) for word in words}
