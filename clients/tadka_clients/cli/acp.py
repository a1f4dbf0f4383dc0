"""`tadka acp`: serve an editor that speaks the Agent Client Protocol, on stdio."""

from argparse import ArgumentParser
from importlib import import_module


def acp(parser: ArgumentParser, argv: list[str]) -> int:
    for name in ("model", "provider", "agent", "mode"):
        parser.add_argument(f"--{name}", help="for new sessions, as in `tadka run`")
    import_module("tadka_clients.acp.agent").serve(vars(parser.parse_args(argv)))
    return 0
