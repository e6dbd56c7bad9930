"""`plang explore`: the model's diagram as a live page.

The page keeps what its user has clicked, and sends all of that with each request. So the server
has only the model, with its plans, and any number of pages can use it.
"""

from __future__ import annotations

import json
import sys
import threading
import webbrowser
from collections.abc import Callable

from plang.errors import PlangError
from plang.model import Model
from plang.ui.calls import Call
from plang.ui.explore.explorer import Explorer
from plang.ui.explore.server import Server

_SECONDS = 20.0  # for one answer, since the page cannot press Ctrl-C


def serve(call: Call, load: Callable[[float], Model]) -> None:
    """Until Ctrl-C. `load` reads the files anew, within a time limit."""
    args, seconds = call.args, call.args.seconds or _SECONDS
    if "-" in args.files:
        raise PlangError("`explore` follows files, and not standard input", help="name a file")
    options = call.options | {"time_limit": seconds, "progress": None}
    tables = [path for _, path in args.facts]
    others = [*tables, *args.functions, *filter(None, [args.evidence_file])]
    explorer = Explorer(lambda: load(seconds), args.files, others, call.queries, options)
    with Server(explorer, args.port) as server:
        print(json.dumps({"address": server.address}) if args.json else server.address, flush=True)
        print("note: the page follows the files; Ctrl-C ends it", file=sys.stderr)
        if not args.no_browser:  # a browser in a terminal would not return
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.serve_forever()
