"""Checks what the daemon sent against the published `schema.json`."""

import json
from functools import cache

from jsonschema import Draft202012Validator

from tests.support.home import ROOT

SCHEMA = json.loads((ROOT / "protocol/schema.json").read_text())


@cache
def _validator(ref):
    return Draft202012Validator({"$ref": ref, "$defs": SCHEMA["$defs"]})


def check_event(event):
    assert event["type"] in SCHEMA["events"]
    _validator("#/$defs/Event").validate(event)


def check_result(method, result):
    _validator(SCHEMA["requests"][method]["result"]["$ref"]).validate(result)
