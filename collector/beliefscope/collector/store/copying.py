"""Reads whole tables, and fills an empty store with them. Rows travel as JSON Lines, which outlive changes of type."""

import json
import re
import time
from collections import defaultdict
from collections.abc import Generator
from importlib.resources import files
from typing import BinaryIO, NamedTuple, cast

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.store.processes import Processes
from beliefscope.collector.store.rows import RunKey
from beliefscope.collector.store.sql import Sql, chunks

# It is there while a store is being filled, and says since when.
_MARKER = "being_filled"
_PASSING = ("migrations", "processes", "notices", _MARKER)
# An older backup has these, which held nothing that isn't worked out again.
_DROPPED = ("outlines",)
# Every server writes here as it starts.
_IDLE = ("translation", "mask_keys", "judge_setups")
# Each table is read as of one moment, and these are in order. The first say that some work is done, so they must be no
# newer than its results, and those no newer than the spans. An erasure that is under way at the end goes on from
# `erasing`, and HEADS must count every span that was read.
HEADS = "run_heads"
_FIRST = ("verdicts", "extracted_runs", "translation", "translated")
_LAST = ("spans", HEADS, "tombstones", "erased_phrases", "erasing")
_ARRIVALS = ("project", "run_id", "arrivals")

_SECONDS_UNHEARD = 10
_PIECE, _READ = 16 * 2**20, 2**18
_READING = """
    max_threads = 1, max_block_size = 1024, output_format_parallel_formatting = 0,
    output_format_json_quote_denormals = 1, output_format_json_escape_forward_slashes = 0,
    output_format_json_quote_64bit_integers = 0, date_time_output_format = 'simple'
"""
# In parallel, long rows are refused.
_WRITING = {"precise_float_parsing": 1, "input_format_parallel_parsing": 0, "input_format_skip_unknown_fields": 1}


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]


class _Shape(NamedTuple):
    """`worked_out` are the columns that take no inserts. A table that `is_fed` gets its rows from a view."""

    columns: tuple[str, ...]
    worked_out: tuple[str, ...]
    merges_rows: bool
    is_fed: bool


def storage_version() -> int:
    """The number of this release's last migration."""
    folder = files("beliefscope.collector.store") / "migrations"
    return max(int(file.name[:4]) for file in folder.iterdir() if file.name.endswith(".sql"))


class Copying:
    """Each call raises StoreUnavailable when ClickHouse fails."""

    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self._shapes = _shapes(sql)

    def tables(self) -> list[Table]:
        """In the order in which to read them. Of HEADS, only what the spans can't tell again."""
        middle = sorted(name for name, shape in self._shapes.items() if not shape.is_fed)
        names = [*_FIRST, *(name for name in middle if name not in _FIRST + _LAST), *_LAST]
        return [Table(name, _ARRIVALS if name == HEADS else self._shapes[name].columns) for name in names]

    def pieces(self, table: Table) -> Generator[bytes]:
        """Whole lines, some megabytes at a time."""
        query = f"SELECT {', '.join(map(_quoted, table.columns))} FROM {self._merged(table.name)} SETTINGS {_READING}"
        held, beginning = bytearray(), f'{{"{table.columns[0]}":'.encode()
        with self._sql.database.client() as client, client.raw_stream(query, fmt="JSONEachRow") as stream:
            while more := cast(BinaryIO, stream).read(_READ):
                held += more
                if len(held) >= _PIECE and (last := more.rfind(b"\n")) >= 0:
                    end = len(held) - len(more) + last + 1
                    yield bytes(held[:end])
                    del held[:end]
            # A server that fails after it has begun to answer ends with its message.
            if held and not (held.endswith(b"}\n") and held.startswith(beginning, held.rfind(b"\n", 0, -1) + 1)):
                raise StoreUnavailable(f"the rows of {table.name} broke off")
        if held:
            yield bytes(held)

    def count(self, table: str) -> int:
        return int(self._sql.rows(f"SELECT count() FROM {self._merged(table)}")[0][0])

    def last_erasure(self) -> int:
        """When one last finished."""
        query = "SELECT toUnixTimestamp64Nano(max(written_at)) FROM tombstones WHERE began_before > 0"
        return int(self._sql.rows(query)[0][0])

    def lacks(self, table: Table) -> list[str]:
        """What of the table has no place here."""
        if (shape := self._shapes.get(table.name)) is None:
            return [] if table.name in _DROPPED else [table.name]
        return [f"{table.name}.{name}" for name in table.columns if name not in shape.columns + shape.worked_out]

    def hosts_serving(self) -> list[str]:
        return sorted({process.host for process in Processes(self._sql).heard_within(_SECONDS_UNHEARD)})

    def in_use(self) -> list[str]:
        """The tables with rows that must not be lost."""
        if (since := being_filled_since(self._sql)) is None:
            tables = [name for name in self._shapes if name not in _IDLE]
            return [name for name in tables if self._sql.rows(f"SELECT 1 FROM {_quoted(name)} LIMIT 1")]
        later = "SELECT 1 FROM spans WHERE received_at > fromUnixTimestamp64Nano({since:Int64}, 'UTC') LIMIT 1"
        return ["spans"] if self._sql.rows(later, since=since) else []

    def begin(self) -> None:
        """Removes what an earlier attempt left."""
        if being_filled_since(self._sql) is None:
            self._sql.command(f"CREATE VIEW {_MARKER} AS SELECT toInt64({time.time_ns()}) AS since")
        for name in self._shapes:
            if self._sql.rows(f"SELECT 1 FROM {_quoted(name)} LIMIT 1"):
                self._sql.truncate(name)

    def add(self, table: Table, piece: bytes) -> None:
        """HEADS must come after the spans."""
        if table.name == HEADS:
            self._recount(piece)
        elif self.takes(table.name):
            shape = self._shapes[table.name]
            columns = [name for name in table.columns if name in shape.columns]
            with self._sql.database.client() as client:
                client.raw_insert(_quoted(table.name), columns, piece, dict(_WRITING), "JSONEachRow")

    def takes(self, table: str) -> bool:
        """Whether the table's rows are copied as they are."""
        return table in self._shapes and not self._shapes[table].is_fed

    def finish(self) -> None:
        """Retention may have removed a run, or some of its spans, after its verdict was read."""
        run = "cityHash64(project, run_id)"
        query = f"""
            SELECT run FROM (
                SELECT {run} AS run, greatest(arrivals, 1) AS claimed, toUInt64(0) AS copied FROM verdicts
                UNION ALL SELECT {run}, 0, toUInt64(arrivals) FROM {HEADS}
            ) GROUP BY run HAVING max(claimed) > sum(copied)
        """
        for overreaching in chunks([str(row[0]) for row in self._sql.rows(query)]):
            self._sql.delete("verdicts", f"{run} IN ({', '.join(overreaching)})")
        self._sql.command(f"DROP VIEW {_MARKER}")

    def _recount(self, piece: bytes) -> None:
        """Verdicts repeat the heads' counts, which aren't those of the spans: one that was sent twice counts twice, and
        an older version's hardly count. With too low a count a verdict would cover a span that it never saw, and with
        too high a one an old run would raise an alert. The sum wraps around, so a row can subtract too."""
        counted = {
            RunKey(row["project"], row["run_id"]): row["arrivals"] for row in map(json.loads, piece.splitlines())
        }
        of_runs = f"FROM {HEADS} WHERE run_id IN {{names:Array(String)}}"
        query = f"SELECT project, run_id, sum(arrivals) {of_runs} GROUP BY project, run_id"
        corrections = defaultdict[str, dict[str, int]](dict)
        for project, run_id, copied in self._sql.of_runs(query, counted):
            if more := (counted[RunKey(project, run_id)] - copied) % 2**64:
                corrections[project][run_id] = more
        insert = f"""
            INSERT INTO {HEADS}
            SELECT * REPLACE ({{more:Array(UInt64)}}[indexOf({{names:Array(String)}}, run_id)] AS arrivals)
            {of_runs} AND project = {{project:String}} LIMIT 1 BY run_id
        """
        for project, runs in corrections.items():
            for names in chunks(runs):
                with self._sql.database.client() as client:
                    client.command(insert, {"project": project, "names": names, "more": [runs[run] for run in names]})

    def _merged(self, table: str) -> str:
        return _quoted(table) + " FINAL" * self._shapes[table].merges_rows


def being_filled_since(sql: Sql) -> int | None:
    """If a restore or a move into this store has begun and not ended."""
    if not sql.rows(f"EXISTS TABLE {_MARKER}")[0][0]:
        return None
    return int(sql.rows(f"SELECT since FROM {_MARKER}")[0][0])


def _shapes(sql: Sql) -> dict[str, _Shape]:
    """On a cluster, NAME is a Distributed table over NAME_local."""
    listed = sql.rows("SELECT name, engine, create_table_query FROM system.tables WHERE database = currentDatabase()")
    engines = {name: engine for name, engine, _ in listed}
    targets = (re.search(r" TO \S*?\.`?(\w+)", text) for _, engine, text in listed if engine == "MaterializedView")
    fed = {target[1].removesuffix("_local") for target in targets if target}
    columns = defaultdict[tuple[str, bool], tuple[str, ...]](tuple)
    for table, name, takes_inserts in sql.rows("""
        SELECT table, name, default_kind IN ('', 'DEFAULT') FROM system.columns
        WHERE database = currentDatabase() ORDER BY table, position
    """):
        columns[table, bool(takes_inserts)] += (name,)
    shapes = {}
    for name in sorted(engines):
        engine = engines.get(f"{name}_local", engines[name])
        if engine.endswith("MergeTree") and not name.endswith("_local") and name not in _PASSING:
            merges_rows = engine.removeprefix("Replicated").removeprefix("Shared") != "MergeTree"
            shapes[name] = _Shape(columns[name, True], columns[name, False], merges_rows, name in fed)
    return shapes


def _quoted(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
