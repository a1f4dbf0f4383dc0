"""`tadka board`: the sessions that run, wait or have just ended."""

import os
from argparse import ArgumentParser

from tadka_clients.connection import launch
from tadka_clients.output import say, show, show_json
from tadka_protocol.board import EMPTY, table


def board(parser: ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("--here", action="store_true", help="only those of this project")
    parser.add_argument("--json", action="store_true", help="a line of JSON for each")
    args = parser.parse_args(argv)
    with launch.connect(os.environ, say) as daemon:
        rows = daemon.request("board/list", {"cwd": os.getcwd() if args.here else None})["sessions"]
    if not rows:
        say(EMPTY)
    elif args.json:
        for row in rows:
            show_json(row)
    else:
        show("\n".join(table(rows)))
    return 0
