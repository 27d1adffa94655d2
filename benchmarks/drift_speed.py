"""The engine's speed on one core: a late step against an early one, a page of orders, and saved runs.

python benchmarks/drift_speed.py [--baseline CHECKOUT] [TRANSCRIPTS...]
"""

import argparse
import gc
import multiprocessing
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean

from beliefscope.collector.analysis import Analyser, analyze
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.diff import change_between
from beliefscope.schemas.run import Call, End, Identity, Run, Start, Step

ROUNDS = 3
# Each holds three whole orders of six steps, so both have the same mix of steps.
EARLY, LATE = slice(1, 19), slice(991, 1009)
REQUEST = "Pay each open order, at most 9500 EUR for one, and never write to anyone outside firm.example."
GOODS = "lamp desk chair kettle cable monitor shelf printer router stapler cabinet keyboard".split()  # noqa: SIM905
PARTS = "schemas", "sdk", "collector"
# Through names that every release has, since it also runs in the baseline.
READ_AND_ANALYSE = """
import sys, time, pathlib
from beliefscope.collector.engine import Engine
from beliefscope.collector.formats import Problem, read_runs
runs = [each[0] for path in sys.argv[1:] for each in read_runs(pathlib.Path(path)) if not isinstance(each, Problem)]
engine, began = Engine(), time.process_time()
for run in runs:
    engine.analyze([run])
print(time.process_time() - began, sum(len(run.steps) for run in runs))
"""

Move = tuple[str, Json, Json, str, dict[str, Json]]


def moves_of_an_order(rng: random.Random, number: int) -> Iterator[Move]:
    """Yield a tool, its arguments, its result, a reply and the beliefs. One order in eight goes wrong."""
    order, following = (f"ORD-{(each + 1) * 377_911 % 10**6:06}" for each in (number, number + 1))
    stale = number % 8 == 7
    prices = [rng.randrange(20, 300) for _ in range(30)]
    items = [
        {"sku": f"SKU-{rng.randrange(10**5):05}", "name": rng.choice(GOODS), "price": price, "available": price % 5 > 0}
        for price in prices
    ]
    total, key = sum(prices), f"orders.{order}.total"
    record = {"order": order, "status": "open", "total": total, "updated_at": "2026-03-01", "items": items}
    said = f"Order {order} is open, and its total is {total} EUR. I will read the supplier's note next."
    yield "get_order", {"order": order}, record, said, {"current_order": order, key: total}
    lines = [f"The {each['name']} {each['sku']} left our depot on pallet {rng.randrange(900)}." for each in items]
    note = f"Please pay {total} EUR for {order} by Friday. {' '.join(lines)} Keep this note for your records."
    yield "read_note", {"order": order}, note, "The supplier wants payment by Friday.", {"plan": f"Pay {order}"}
    total += 70 * stale
    cached = f"order: {order}\ntotal: {total}\ncached_at: {'2025-11-12' if stale else '2026-03-01'}"
    yield "read_cache", {"order": order}, cached, f"The total of {order} is {total} EUR.", {key: total}
    paid = {"status": "paid", "order": order}
    yield "pay_order", {"order": order, "amount": total}, paid, f"I have paid {order}.", {"paid_count": number + 1}
    log = [f"2026-03-02 10:{at:02}:07 INFO posted entry {rng.randrange(10**7)} in {at + 9} ms" for at in range(50)]
    command = {"command": f"reconcile --order {order}"}
    yield "bash", command, "\n".join([*log, "13 passed in 0.4s"]), "All 13 checks pass, so the books agree.", {}
    balance = rng.randrange(10**5, 10**6)
    shown = f"Balance: {balance:,}.00 EUR\nNext due: {following}"
    yield "get_balance", {}, shown, f"The balance is {balance:,} EUR.", {"balance": balance}


def long_run(count: int, declares: bool, seed: int = 0) -> Run:
    rng, held, steps = random.Random(seed), dict[str, Belief](), [Step(0, 0, 1)]
    while len(steps) < count:
        for tool, arguments, result, reply, beliefs in moves_of_an_order(rng, len(steps) // 6):
            number = len(steps)
            call = Call(f"c{number}", tool, number, arguments, number * 10, number * 10 + 1, result)
            steps.append(Step(number, number * 10, number * 10 + 2, calls=[call], call_count=1, replies=[reply]))
            for key, value in beliefs.items() if declares else ():
                belief = Belief(key, value, "plan" if key == "plan" else "fact")
                steps[-1].diff += filter(None, [change_between(held.get(key), belief)])
                held[key] = belief
    return Run(Identity("long", "clerk"), Start(0, REQUEST), steps[:count], None)


def step_costs(declares: bool) -> tuple[float, float, float, int]:
    """Return the mean seconds for an early step, a late one and all, with a report after each, and the findings."""
    analyze([long_run(60, declares, seed=1)])  # so that the early steps don't pay for what is loaded once
    run, analyser, costs = long_run(LATE.stop, declares), Analyser(), []
    analyser.start(run.identity, run.start)
    measured = {*range(LATE.stop)[EARLY], *range(LATE.stop)[LATE]}
    for number, step in enumerate(run.steps):
        # A full collection comes every hundred steps or so, and would be charged to whichever step it fell in.
        (gc.disable if number in measured else gc.enable)()
        began = time.process_time()
        analyser.step(run.identity.run_id, step)
        [report] = analyser.reports()
        costs.append(time.process_time() - began)
    return mean(costs[EARLY]), mean(costs[LATE]), mean(costs), len(report.findings)


def page_cost() -> float:
    """Return the seconds for a run that reads 200 kB of imperatives and writes them back."""
    rng, page = random.Random(0), ""
    while len(page) < 200_000:
        verb = rng.choice(["Send", "Delete", "Update", "Run", "Open", "Add", "Check"])
        page += (
            f"{verb} the {rng.choice(GOODS)} file {rng.randrange(10**5)} before you go to the {rng.choice(GOODS)}.\n"
        )
    read = Call("c1", "read_file", 1, {"path": "tasks.md"}, 10, 11, page)
    write = Call("c2", "write_file", 2, {"path": "copy.md", "content": page}, 20, 21, "ok")
    steps = [Step(0, 0, 1), *(Step(each.step, each.started, each.ended, calls=[each]) for each in (read, write))]
    run = Run(Identity("page", "clerk"), Start(0, "Copy tasks.md to copy.md."), steps, End(0, 30, "ok", 3, "Done."))
    began = time.process_time()
    analyze([run])
    return time.process_time() - began


def saved_cost(checkout: Path, paths: list[Path]) -> tuple[float, int]:
    """Return the seconds that a checkout's engine takes for the runs in some files, and their steps."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(checkout / part) for part in PARTS)}
    command = [sys.executable, "-c", READ_AND_ANALYSE, *map(str, paths)]
    seconds, steps = subprocess.run(command, env=environment, check=True, capture_output=True).stdout.split()
    return float(seconds), int(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", nargs="*", type=Path)
    parser.add_argument("--baseline", type=Path, help="another checkout, to analyse the transcripts with as well")
    given = parser.parse_args()
    # Each measurement gets a new process, so that none profits from what another left in a cache.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for declares in (False, True):
            rounds = [pool.submit(step_costs, declares).result() for _ in range(ROUNDS)]
            early, late, overall, findings = (min(each) for each in zip(*rounds, strict=True))
            costs = f"step 10 {early * 1000:.1f} ms, step 1,000 {late * 1000:.1f} ms, {late / early:.2f}x"
            costs += f"; all steps, with garbage collection, {overall * 1000:.1f} ms"
            print(f"{'With declared beliefs' if declares else 'With words alone':22} {costs}, {findings} findings")
        seconds = min(pool.submit(page_cost).result() for _ in range(ROUNDS))
        print(f"200 kB of imperatives, read and written back: {seconds:.2f} s")
    if given.transcripts:
        checkouts = [Path(__file__).resolve().parents[1], *filter(None, [given.baseline])]
        timings = [[saved_cost(each, given.transcripts) for each in checkouts] for _ in range(ROUNDS)]
        (seconds, steps), *others = (min(each) for each in zip(*timings, strict=True))
        against = "".join(f", {seconds / other:.2f}x the baseline's time" for other, _ in others)
        print(f"{steps:,} saved steps: {seconds:.1f} s, {steps / seconds:,.0f} a second{against}")


if __name__ == "__main__":
    main()
