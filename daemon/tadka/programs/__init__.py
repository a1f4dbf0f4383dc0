"""Model-written Python as an action: the `program` tool, and the refs that it works on."""

from tadka.programs.refs import Ref
from tadka.programs.tool import ProgramTool

__all__ = ["ProgramTool", "Ref"]
