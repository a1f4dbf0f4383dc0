"""One reply, a program, fills a typed object and ends the run."""

from pydantic import BaseModel

from tadka import Runner, program_agent
from tadka.testing import FakeModel


class Notes(BaseModel):
    items: list[str] = []
    count: int = 0


REPLY = """```python
for day in ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]:
    notes.items.append(f"Plan {day}")
notes.count = len(notes.items)
await finish(summary="Planned.")
```"""
runner = Runner(program_agent(FakeModel([REPLY]), refs={"notes": Notes()}))
result = runner.run_sync("Add a note for each weekday.")
print(result.output_text, runner.refs["notes"].count, result.usage.requests)
