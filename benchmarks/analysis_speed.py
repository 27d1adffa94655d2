"""How many steps a second one core analyses, on runs like the refund example, beside parsing their spans' JSON.

python benchmarks/analysis_speed.py [--runs 200] [--data FOLDER] [--profile]

The runs come from refund_runs.py, through the SDK and a server. Times are CPU seconds, the best of three new
processes, each of which sees every run once, so that nothing remembered from an earlier pass helps.
"""

import argparse
import cProfile
import gc
import json
import multiprocessing
import pstats
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from beliefscope.collector.engine import Engine
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.runs.digest import digests_of, verdict_of
from beliefscope.collector.runs.reading import Analyzed, spans_by_run
from beliefscope.collector.store import Head, Store, StoredSpan, open_embedded

ROUNDS = 3
BASELINE, STAGES = "parsing the spans' JSON", ("assembly", "engine", "measures", "digest")

Runs = list[tuple[Head, list[StoredSpan]]]


def stored_runs(folder: Path) -> Runs:
    with closing(open_embedded(folder)) as database:
        store = Store(database)
        heads = sorted(store.heads(store.keys(None, None)), key=lambda head: head.started_at)
        spans = spans_by_run(store, heads)
    return [(head, spans[head.key]) for head in heads]


def seconds_of(runs: Runs) -> tuple[dict[str, float], int]:
    """Those of each stage, and how many runs drifted."""
    engine, seconds, drifted = Engine(), defaultdict[str, float](float), 0
    gc.freeze()  # as `serve` does
    gc.set_threshold(100_000, 3, 1)

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        began = time.thread_time()
        yield
        seconds[name] += time.thread_time() - began

    for head, spans in runs:
        with stage(BASELINE):
            for span in spans:
                json.loads(span.attributes)
        with stage("assembly"):
            run, outcome = assemble(spans)
        with stage("engine"):
            [report] = engine.analyze([run])
        result = Analyzed(head, run, outcome, report)
        with stage("measures"):
            assert result.measures.information_gain
        with stage("digest"):
            [_], verdict = digests_of([result], [run], {}), verdict_of(result)
        drifted += bool(verdict.drifted)
    return seconds, drifted


def report(runs: Runs) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        rounds = [pool.submit(seconds_of, runs).result() for _ in range(ROUNDS)]
    seconds, drifted = min(rounds, key=lambda each: sum(each[0].values()))
    steps, spans = sum(head.steps for head, _ in runs), sum(len(spans) for _, spans in runs)
    print(f"{len(runs):,} runs, {steps:,} steps, {spans:,} spans, {drifted:,} runs drifted")
    for name, taken in (seconds | {"all four": sum(seconds[each] for each in STAGES)}).items():
        rate = f"{steps / taken:9,.0f} steps/s {taken / steps * 1e6:6.0f} µs a step"
        print(f"{name:24} {rate} {taken / seconds[BASELINE]:5.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--data", type=Path, help="keep the runs in this folder, or use those that it has")
    parser.add_argument("--profile", action="store_true", help="list the functions that take the most time")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.data or Path(scratch) / "data"
        if not folder.exists():
            maker = Path(__file__).with_name("refund_runs.py")
            subprocess.run([sys.executable, maker, folder, str(given.runs)], check=True)
        runs = stored_runs(folder)
    if given.profile:
        with cProfile.Profile() as profile:
            seconds_of(runs)
        pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(120)
    else:
        report(runs)


if __name__ == "__main__":
    main()
