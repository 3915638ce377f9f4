"""Runs Bosal, and has it killed at one edge of one commit: `python dying.py EDGE ARGUMENTS...`.

Edge 0 is just before the first commit, 1 just after it, 2 before the second, and so on. A run that ends by itself
prints how many edges it passed as the last line of stderr.
"""

import atexit
import itertools
import os
import signal
import sys

from bosal.app.cli import main
from bosal.engine.journal.database import Database

fatal, edges, query = int(sys.argv.pop(1)), itertools.count(), Database.query


def edge():
    if next(edges) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)


async def query_between_edges(self, sql, parameters=()):
    if not sql.startswith("INSERT INTO facts"):
        return await query(self, sql, parameters)
    edge()
    rows = await query(self, sql, parameters)
    edge()
    return rows


Database.query = query_between_edges
atexit.register(lambda: print(next(edges), file=sys.stderr))
main()
