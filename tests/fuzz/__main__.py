"""`make fuzz`: one of the targets under atheris. Arguments: its name, then libFuzzer's flags."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tadka", "tadka_protocol"]):
    from tests.fuzz import targets

target = getattr(targets, sys.argv[1])
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(targets.SEEDS[target]):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, "-timeout=5", "-max_len=2048", *sys.argv[2:]], target)
    atheris.Fuzz()
