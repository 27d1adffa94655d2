"""The disk that saved runs take once they are imported and analysed, beside what Phoenix takes for the same spans.

python benchmarks/server_disk.py FILE... [--whole] [--without-phoenix]

Phoenix needs minutes for a large corpus, so it gets an even sample of the runs, and the growth of its database is
scaled by the bytes sent. With --whole it gets them all. Beliefscope's size is that of the blocks of its whole folder.
"""

import argparse
import math
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.cli.saved import SavedRuns
from beliefscope.collector.formats.otlp import spans_of
from server_load import BATCH, request_of, send
from server_processes import beliefscope, isolate, phoenix, query, wait_for_phoenix

SAMPLE_SPANS = 4000
# Parts that have been merged are removed within this time.
SECONDS_TO_MERGE = 60


def ours(folder: Path, files: list[Path], runs: int) -> int:
    with beliefscope(folder) as server:
        command = [sys.executable, "-m", "beliefscope.collector", "import", "--endpoint", server.url, *map(str, files)]
        subprocess.run(command, check=True, capture_output=True)
        while sum(server.get(f"/api/v1/runs?limit=1&drifted={each}")["total"] for each in ("true", "false")) < runs:
            time.sleep(1)
        at_first = size_of(folder)
        time.sleep(SECONDS_TO_MERGE)
    print(f"Beliefscope's data folder, before merged parts are removed: {at_first:,} bytes")
    return size_of(folder)


def size_of(folder: Path) -> int:
    # du goes on where a part is removed under it.
    return 1024 * int(subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()[0])


def theirs(folder: Path, runs: list[list[Span]], whole: bool) -> int:
    every = 1 if whole else math.ceil(sum(map(len, runs)) / SAMPLE_SPANS)
    sample = list(chain(*runs[::every]))
    with phoenix(folder) as server:
        empty = database_size(folder)
        batches = (request_of(sample[at : at + BATCH]) for at in range(0, len(sample), BATCH))
        send(server.port, batches, senders=1)
        wait_for_phoenix(server, len(sample))
    share = sum(span.ByteSize() for span in sample) / sum(span.ByteSize() for span in chain(*runs))
    return empty + round((database_size(folder) - empty) / share)


def database_size(folder: Path) -> int:
    """Without its write-ahead log."""
    with closing(sqlite3.connect(folder / "phoenix.db")) as database:
        return int(
            database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
        )


def spans_by_run(files: list[Path]) -> list[list[Span]]:
    """As `beliefscope import` sends them, but with ids that are unique across traces, as Phoenix needs."""
    runs = []
    for number, (run, fingerprint) in enumerate(SavedRuns(files, None, None).read()):
        run.identity = replace(run.identity, imported=True)
        runs.append(list(spans_of(run, fingerprint, time.time_ns())))
        for span in runs[-1]:
            span.span_id = number.to_bytes(4) + span.span_id[4:]
            span.parent_span_id = span.parent_span_id and number.to_bytes(4) + span.parent_span_id[4:]
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--without-phoenix", action="store_true")
    arguments = parser.parse_args()
    with_phoenix = isolate(not arguments.without_phoenix)
    runs = spans_by_run(arguments.files)
    spans = sum(map(len, runs))
    print(f"{len(runs):,} runs, {spans:,} spans, {sum(span.ByteSize() for span in chain(*runs)):,} bytes of OTLP")
    with tempfile.TemporaryDirectory() as scratch:
        size = ours(folder := Path(scratch, "beliefscope"), arguments.files, len(runs))
        print(f"Beliefscope's data folder: {size:,} bytes, {size / spans:,.0f} a span")
        tables = "SELECT table, sum(bytes_on_disk) AS size FROM system.parts WHERE active GROUP BY table ORDER BY -size"
        print("  of which " + ", ".join(f"{table} {held:,}" for table, held in query(folder, tables)[:4]))
        if with_phoenix:
            peer = theirs(Path(scratch, "phoenix"), runs, arguments.whole)
            print(f"Phoenix's database: {peer:,} bytes, {peer / spans:,.0f} a span")
            print(f"Beliefscope takes {size / peer:.2f} of Phoenix's")


if __name__ == "__main__":
    main()
