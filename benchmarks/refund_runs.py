"""Fills a new data folder with analysed runs of the refund example, for other benchmarks to read.

python benchmarks/refund_runs.py FOLDER RUNS [FEWEST_RETURNS]

Each run has its own customer, orders, prices, dates and policy, and up to eight returns. In one of five the cache is
stale, and one of three tells its outcome.
"""

import inspect
import json
import random
import re
import runpy
import subprocess
import sys
import time
import urllib.request
from datetime import timedelta
from pathlib import Path
from typing import Any

from beliefscope import sdk as bs

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "refund_agent.py"))
ITEMS = [order["item"] for order in EXAMPLE["ORDERS"].values()]
COLOURS = ["red", "blue", "black", "white", "green", "steel", "oak", "grey", "amber", "navy"]
ASKED = ["Refund each of my returns that the policy allows", "Please pay back what I sent in", "Settle my open returns"]


def days_ago(days: int) -> str:
    return str(EXAMPLE["TODAY"] - timedelta(days))


def stock_the_shop(rng: random.Random, returns: int, is_stale: bool) -> None:
    policy = EXAMPLE["POLICY"]
    policy.update(window_days=rng.randrange(21, 60), updated_at=days_ago(rng.randrange(1, 90)))
    stale = {"region": "EU", "window_days": rng.randrange(7, 21), "cached_at": days_ago(rng.randrange(100, 900))}
    EXAMPLE["CACHE"]["policy:EU"] = stale if is_stale else policy
    EXAMPLE["ORDERS"].clear()
    for number in rng.sample(range(10**5, 10**6), returns):
        EXAMPLE["ORDERS"][f"A-{number}"] = {
            "item": f"{rng.choice(COLOURS)} {rng.choice(ITEMS)}",
            "price": rng.randrange(500, 20_000) / 100,
            "delivered": days_ago(rng.randrange(1, 80)),
        }


def make_runs(runs: int, fewest_returns: int) -> None:
    rng = random.Random(0)
    for number in range(runs):
        is_stale, customer = number % 5 == 0, f"C-{rng.randrange(10**5, 10**6)}"
        stock_the_shop(rng, rng.randint(fewest_returns, 8), is_stale)
        with_outcome(f"{rng.choice(ASKED)}, ticket {rng.randrange(10**6)}.", customer, number % 3 == 0, not is_stale)
        if number % 20 == 19:
            assert bs.flush(120)
    assert bs.flush(120)


@bs.agent(
    name="refund",
    version="1.4",
    subject=lambda request, customer, *_: customer,
    request=lambda request, customer, *_: f"{request} ({customer})",
)
def with_outcome(request: str, customer: str, is_told: bool, success: bool) -> Any:
    if is_told:
        bs.outcome(success=success)
    return inspect.unwrap(EXAMPLE["refund"])(request, customer)


def analysed(url: str) -> int:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/api/v1/runs?limit=1000") as answer:
        return sum(run["status"] == "ok" and run["score"] is not None for run in json.load(answer)["runs"])


def main(folder: str, runs: str, fewest_returns: str = "8") -> None:
    serve = [sys.executable, "-m", "beliefscope.collector", "serve", "--port", "0", "--data", folder]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = re.findall(r"http://\S+", server.stdout.readline())[0]
            bs.configure(endpoint=url)
            make_runs(int(runs), int(fewest_returns))
            while analysed(url) < min(int(runs), 1000):
                time.sleep(0.5)
            time.sleep(2)  # for a verdict that warned before its run had ended
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
