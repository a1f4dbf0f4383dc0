"""How the log names a changed file."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

_ESCAPED = re.compile("%(?=[0-9a-fA-F]{2})|[\udc80-\udcff]")


def name_of(path: Path, cwd: Path, root: Path) -> str:
    """Name a path for the log: relative if it is in `root`, and with bad bytes escaped."""
    name = os.path.relpath(path, cwd) if path.is_relative_to(root) else str(path)
    return _ESCAPED.sub(lambda found: f"%{os.fsencode(found[0])[0]:02X}", name)


def path_of(name: str, cwd: Path | str) -> Path:
    """Turn a path's name in the log back into an absolute path."""
    return Path(os.path.normpath(os.path.join(cwd, unquote(name, errors="surrogateescape"))))
