"""How long the routes behind the Overview and the run list take at 10 million spans, beside 1 million.

python benchmarks/query_speed.py [--spans 10000000] [--data FOLDER] [--without-spans] [--rounds 20]

Each store holds copies of 200 analysed runs from refund_runs.py, which have 9 to 41 steps and of which a fifth
drifted. The copies have ids of their own and are spread over 30 days, 3 projects, 12 agents with their own tools,
5 versions, 20,000 subjects and 240 causes. A tenth share their input with others, and one in 200 has a review. They
are inserted in 30 batches, a tenth first with a verdict that is then replaced, and no merge is forced.

Two servers run, and are asked in turn over HTTP, one request at a time.
"""

import argparse
import http.client
import json
import math
import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

from beliefscope.collector.store import Store, open_embedded
from beliefscope.collector.store.sql import Sql

SEED_RUNS, DAYS = 200, 30
TABLES = ("spans", "run_heads", "verdicts")


def copy_of(table: str, day: int, copies: int, now: int, changes: str) -> str:
    """The statement that inserts one day's copies of the seed's rows, which it calls `s`."""
    first, end = copies * day // DAYS, copies * (day + 1) // DAYS
    return f"""
        INSERT INTO {table}
        WITH cityHash64(s.run_id, n.number) AS dice, lower(hex(sipHash128(dice))) AS new_id,
             cityHash64(dice, 1) % 10 AS lot, multiIf(lot < 7, 'shop', lot < 9, 'bank', 'default') AS new_project,
             concat('agent-', toString(cityHash64(dice, 2) % 12)) AS new_agent, '1.{day // 7}' AS new_version,
             concat('C-', toString(cityHash64(dice, 3) % 20000)) AS new_subject,
             toIntervalSecond({now} - {DAYS - day} * 86400 + toInt64(cityHash64(dice, 4) % 86000)
                 - (SELECT toUnixTimestamp(max(received_at)) FROM seed_run_heads)) AS shift
        SELECT s.* REPLACE (new_id AS run_id, new_project AS project, s.started_at + shift AS started_at, {changes})
        FROM seed_{table} AS s CROSS JOIN numbers({first}, {end - first}) AS n
    """


SPAN = """
    new_agent AS agent, new_version AS version, new_subject AS subject, new_id AS trace_id, '' AS root_run_id,
    s.ended_at + shift AS ended_at, s.received_at + shift AS received_at
"""
HEAD = """
    (s.agent.1, new_agent) AS agent, (s.version.1, new_version) AS version, (s.subject.1, new_subject) AS subject,
    concat('run:', new_id) AS context, s.received_at + shift AS received_at
"""
VERDICT = """
    new_agent AS agent, new_version AS version, new_subject AS subject, s.through + shift AS through, 0 AS arrivals,
    if(dice % 10 = 0, cityHash64(new_project, new_agent, new_version, cityHash64(dice, 5) % 40), dice) AS input,
    arrayMap(f -> (f.id, f.kind, concat(new_agent, '.', f.tool), f.belief,
        concat(f.pattern, toString(cityHash64(dice, 6) % 20)), f.step, f.score, f.summary), s.findings) AS findings,
    arrayMap(t -> (concat(new_agent, '.', t.1), t.2, t.3, t.4, t.5, t.6, t.7, t.8, t.9), s.tools) AS tools,
    arrayPushBack(s.beliefs, new_id) AS beliefs
"""
REVIEWS = """
    INSERT INTO reviews (project, run_id, type, target, verdict, reviewed_at)
    SELECT project, run_id, if(drifted, 'finding', 'action'), if(drifted, findings[1].id, decisions[1].id),
           if(drifted, 'dismissed', 'reasonable'), analyzed_at
    FROM verdicts FINAL WHERE cityHash64(run_id) % 200 = 0
"""


def multiply(folder: Path, spans: int, with_spans: bool) -> None:
    with closing(open_embedded(folder)) as database:
        sql, now = Sql(database), int(time.time())
        for table in TABLES:
            sql.command(f"CREATE TABLE seed_{table} ENGINE = Memory AS SELECT * FROM {table} FINAL")
            sql.truncate(table)
        for table in ("ledger", "subject_runs"):
            sql.truncate(table)
        copies = math.ceil(spans / sql.rows("SELECT count() FROM seed_spans")[0][0])
        for day in range(DAYS):
            table, changes = ("spans", SPAN) if with_spans else ("run_heads", HEAD)
            sql.command(copy_of(table, day, copies, now, changes))
            early = f"{VERDICT}, s.analyzed_at + shift - toIntervalSecond(1) AS analyzed_at"
            sql.command(copy_of("verdicts", day, copies, now, early) + "WHERE dice % 10 = 1")
            sql.command(copy_of("verdicts", day, copies, now, f"{VERDICT}, s.analyzed_at + shift AS analyzed_at"))
        sql.command(REVIEWS)
        for table in TABLES:
            sql.command(f"DROP TABLE seed_{table}")


def contents(folder: Path) -> str:
    with closing(open_embedded(folder)) as database:
        store = Store(database)
        [(spans,)] = store.sql.rows("SELECT count() FROM spans")
        query = "SELECT count(), any(engine_version), any(measures_version) FROM verdicts FINAL"
        [(runs, version, measures)] = store.sql.rows(query)
        assert not store.unanalyzed(version, {}, measures)
        return f"{spans:,} spans, {runs:,} runs"


def routes() -> list[str]:
    """The pages ask for all time unless the user chooses otherwise."""
    last_day, last_week = (f"since={datetime.now(UTC) - timedelta(days):%Y-%m-%dT%H:%M}" for days in (1, 7))
    both = ["", "project=shop", "project=shop&agent=agent-3", last_day, last_week]
    list_only = ["drifted=true", "subject=C-77", "tool=agent-3.read_cache", "search=window_days+14"]
    paths = [f"trends?{each}" for each in both + list_only] + [f"causes?limit=6&{each}" for each in both]
    paths += [f"choices?{each}" for each in both[:3]]
    paths += [f"runs?limit=25&{each}" for each in [*both, *list_only, "offset=1000", "sort=score", "sort=steps"]]
    return [each.rstrip("?&") for each in [*paths, "revision"]]


@contextmanager
def server(data: Path) -> Iterator[str]:
    serve = [sys.executable, "-m", "beliefscope.collector", "serve", "--port", "0", "--data", str(data)]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield re.findall(r"http://([^/\s]+)", process.stdout.readline())[0]
        finally:
            process.terminate()


def ask(address: str, route: str) -> tuple[float, Any]:
    """The milliseconds that it took, and the answer."""
    with closing(http.client.HTTPConnection(address)) as connection:
        began = time.perf_counter()
        connection.request("GET", f"/api/v1/{route}")
        answer = connection.getresponse()
        body, taken = answer.read(), time.perf_counter() - began
    assert answer.status == 200, body
    return taken * 1000, json.loads(body)


def p95(times: list[float]) -> float:
    return sorted(times)[math.ceil(0.95 * len(times)) - 1]


def compare(small: str, large: str, rounds: int) -> None:
    for address in (small, large):
        assert ask(address, "runs")[1]["total"] == ask(address, "trends")[1]["figures"]["runs"] > 0
    print(f"{'ms':52}{'small: median':>14}{'p95':>6}{'large: median':>16}{'p95':>6}{'of p95s':>9}")
    everything: tuple[list[float], list[float]] = [], []

    def row(name: str, few: list[float], many: list[float]) -> None:
        times = f"{median(few):14.0f}{p95(few):6.0f}{median(many):16.0f}{p95(many):6.0f}"
        print(f"{name:52}{times}{p95(many) / p95(few):8.1f}x", flush=True)

    for route in routes():
        pairs = [(ask(small, route)[0], ask(large, route)[0]) for _ in range(rounds)]
        few, many = map(list, zip(*pairs, strict=True))
        row(route, few, many)
        everything = everything[0] + few, everything[1] + many
    row("all of these requests", *everything)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--spans", type=int, default=10_000_000, help="in the large store; the small has a tenth")
    parser.add_argument("--data", type=Path, help="keep the stores in this folder, or use those that it has")
    parser.add_argument("--without-spans", action="store_true", help="fill only the tables that these routes read")
    parser.add_argument("--rounds", type=int, default=20)
    given = parser.parse_args()
    with ExitStack() as stack:
        root = given.data or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if not (root / "seed").exists():
            maker = Path(__file__).with_name("refund_runs.py")
            subprocess.run([sys.executable, maker, root / "seed", str(SEED_RUNS), "0"], check=True)
        # The embedded engine opens one folder in a process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            for name, spans in {"small": given.spans // 10, "large": given.spans}.items():
                if not (root / name).exists():
                    shutil.copytree(root / "seed", root / name, symlinks=True)
                    pool.submit(multiply, root / name, spans, not given.without_spans).result()
                print(f"{name}: {pool.submit(contents, root / name).result()}", flush=True)
        small, large = (stack.enter_context(server(root / name)) for name in ("small", "large"))
        compare(small, large, given.rounds)


if __name__ == "__main__":
    main()
