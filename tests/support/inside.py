"""The `beliefscope` command, with routes that look into its tables and its memory, and one that makes it crash."""

import gc
import os
import sys

from fastapi import APIRouter

from beliefscope.collector.api import app as api
from beliefscope.collector.cli import main
from beliefscope.collector.pipeline import Urgency
from beliefscope.collector.pipeline.process.job import Lane
from beliefscope.collector.store.erasures import Erasures

TABLES = """
    SELECT name FROM system.tables
    WHERE database = currentDatabase() AND engine != 'MaterializedView' AND NOT endsWith(name, '_local')
"""
ROWS = "SELECT count() FROM {table:Identifier} WHERE positionCaseInsensitive(toString(tuple(*)), {text:String}) > 0"


def holders_of(backwards):
    """The text comes backwards, so that the request for it isn't what is found."""
    gc.unfreeze()
    gc.collect()
    gc.unfreeze()  # an analysis process freezes all after each collection, which would hide it
    text, waiting, seen, found = backwards[::-1].lower(), gc.get_objects(), set(), set()
    while waiting:
        holder = waiting.pop()
        for each in [*gc.get_referents(holder), *(holder if type(holder) is dict else ())]:
            if type(each) is str:
                if each is not text and text in each.lower():
                    found.add(f"{type(holder).__name__}: {each[:80]}")
            elif not gc.is_tracked(each) and isinstance(each, tuple | dict) and id(each) not in seen:
                seen.add(id(each))
                waiting.append(each)
    return sorted(found)


class FindHolders:
    """A job for an analysis process."""

    def __init__(self, backwards):
        self.backwards = backwards

    def run(self, slot):
        yield
        return holders_of(self.backwards)


def create_app(collector, *others, create=api._create_app):
    app, router, rows = create(collector, *others), APIRouter(prefix="/api/v1/inside"), collector.store.sql.rows
    processes = collector.parts.live.pool.processes

    @router.get("/tables")
    def tables(text: str):
        """Old versions of rows count too, and so do those that a lightweight DELETE only hides."""
        query = ROWS + " SETTINGS apply_deleted_mask = 0"
        return {table: rows(query, table=table, text=text)[0][0] for (table,) in rows(TABLES)}

    @router.get("/memory")
    def memory(backwards: str):
        asked = [each.submit(0, Lane("", Urgency.ASKED), FindHolders(backwards)) for each in processes]
        return holders_of(backwards) + [holder for each in asked for holder in each.result()]

    @router.get("/crash")
    def crash(before: str):
        setattr(Erasures, before, lambda *_: os._exit(9))

    app.router.routes[:0] = router.routes
    return app


if __name__ == "__main__":
    api._create_app = create_app
    sys.exit(main())
