"""A child process's side of `child.py`: how it takes its job, and reports to its parent."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from tadka.kernel.errors import TadkaError

MARK = "\x1etadka "
"""Sets a report apart from what libraries print, which shares its pipe."""


def report(topic: str, /, **fields: Any) -> None:
    os.write(sys.stdout.fileno(), f"{MARK}{json.dumps({topic: fields})}\n".encode())


def work_for_parent(work: Callable[..., None]) -> NoReturn:
    """Call `work` with a scratch folder's path and the parent's arguments, then exit."""
    try:
        work(Path(sys.argv[1]), *sys.argv[2:])
    except TadkaError as error:
        report("error", kind=error.kind, text=str(error)[:4000])
        sys.exit(1)
    except Exception as error:
        # A traceback would push a library's own account of the cause out of the last words.
        sys.exit(f"{type(error).__name__}: {error}")
    sys.exit(0)
