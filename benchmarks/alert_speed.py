"""How soon a webhook hears of drift and how long a guard takes, on an idle server and on one under load.

python benchmarks/alert_speed.py

The load is another process that sends healthy 40-step runs at LOAD spans a second. The baseline for an alert is the
time that the same step takes to be stored, and for a guard a request that the server answers without work.
"""

import json
import queue
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median, quantiles
from typing import Any

from beliefscope import sdk as bs

LOAD = 500
ALERTS, GUARDED_RUNS, STEPS = 40, 30, 100
# A real agent waits for a model between its steps.
THINKING = 0.005

arrivals: queue.SimpleQueue[float] = queue.SimpleQueue()
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Hook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        arrivals.put(time.perf_counter())
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


@bs.tool
def get_order(order_id: str) -> dict[str, Any]:
    return {"total": random.randrange(10, 999), "status": "delivered"}


@bs.tool
def read_faq(key: str) -> dict[str, int]:
    return {key: 500}


@bs.tool(writes=True, guard=True, guard_timeout=60, if_unreachable="stop")
def issue_refund(amount: int) -> None:
    pass


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def look_up_orders(steps: int, pause: float) -> int:
    state: dict[str, Any] = bs.watch({"orders": {}})
    for number in range(steps):
        state["orders"][f"A-{1000 + number}"] = total = get_order(f"A-{1000 + number}")["total"]
        time.sleep(pause)
    return int(total)


@bs.agent(request="Refund the last of my orders.")
def guarded() -> float:
    total = look_up_orders(STEPS - 1, THINKING)
    return timed(lambda: issue_refund(total))


@bs.agent(request="Check my orders.")
def drifting(key: str) -> tuple[float, float]:
    """Each key is a cause of its own. The run stays open until the alert has come."""
    bs.believe(key, 200, pinned=True)
    look_up_orders(20, THINKING)
    time.sleep(random.uniform(0, 0.3))
    bs.believe(key, read_faq(key)[key])
    ended = time.perf_counter()
    get_order("A-1")
    alerted = arrivals.get(timeout=120) - ended
    get_order("A-2")
    return alerted, timed(bs.flush)


def send_load(url: str) -> None:
    bs.configure(endpoint=url)
    due = time.monotonic()
    while True:
        bs.agent(name="load", request="Check my orders.")(look_up_orders)(40, 0)
        due += 83 / LOAD
        time.sleep(max(due - time.monotonic(), 0))


def report(name: str, url: str) -> None:
    letters = "abcdefghijklmnopqrstuvwxyz"
    alerts, stores = zip(*(drifting(f"limit_{''.join(random.sample(letters, 8))}") for _ in range(ALERTS)), strict=True)
    pairs = [(guarded(), timed(lambda: http.open(f"{url}/api/v1/alerts/silences").read())) for _ in range(GUARDED_RUNS)]
    guards, requests = zip(*pairs, strict=True)
    for what, times, base in (("alert", alerts, stores), ("guard", guards, requests)):
        middle, high = median(times) * 1000, quantiles(times, n=20, method="inclusive")[-1] * 1000
        ratio = f"{median(times) / median(base):.0f}x the baseline's {median(base) * 1000:.1f} ms"
        print(f"{name:11}{what}: median {middle:5.0f} ms, 95th percentile {high:5.0f} ms; {ratio}", flush=True)


def main() -> None:
    hook = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    serve = [sys.executable, "-m", "beliefscope.collector", "serve", "--port", "0", "--data"]
    with (
        tempfile.TemporaryDirectory() as data,
        subprocess.Popen([*serve, data], stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            assert server.stdout
            url = re.findall(r"http://\S+", server.stdout.readline())[0]
            rule = {
                "name": "any drift",
                "channels": [{"type": "webhook", "url": f"http://127.0.0.1:{hook.server_port}"}],
            }
            headers = {"Content-Type": "application/json"}
            http.open(urllib.request.Request(f"{url}/api/v1/alerts/rules", json.dumps(rule).encode(), headers))
            bs.configure(endpoint=url)
            report("idle", url)
            with subprocess.Popen([sys.executable, __file__, url]) as load:
                try:
                    report("under load", url)
                finally:
                    load.kill()
            bs.flush()
        finally:
            server.terminate()


if __name__ == "__main__":
    send_load(sys.argv[1]) if sys.argv[1:] else main()
