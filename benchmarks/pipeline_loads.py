"""Ten loads of real-sized runs on a real server, each beside a baseline that is taken in the same run.

python benchmarks/pipeline_loads.py [LOAD...] [--scale 10] [--server CHECKOUT]

The server is driven and measured from outside, on Linux. Its CPU is that of all its processes, and its memory the peak
of their summed PSS, read four times a second.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from loads import backlog, fleet, guards, histories, increments
from loads.figures import show
from loads.watched_server import GaveUp, Settings
from server_processes import NotStarted

LOADS: dict[str, Callable[[Settings], None]] = {
    "guarded": guards.live_runs,
    "check": guards.late_check,
    "step": increments.late_step,
    "history": histories.open_runs,
    "restart": histories.restart,
    "disk": histories.disk,
    "turn": increments.late_turn,
    "flood": backlog.flood,
    "fresh": backlog.fresh_run,
    "fleet": fleet.failover,
}
_SERVE_FLAGS = {"--analysis-processes": "N", "--analysis-memory": "SIZE"}


def main() -> int:
    listed = "\n".join(f"{name:9}{load.__doc__}" for name, load in LOADS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listed, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("loads", nargs="*", metavar="LOAD", help="all of them, if none is named")
    parser.add_argument("--scale", type=float, default=1, help="10 for ten times the size, or 0.1 for a quick trial")
    parser.add_argument("--server", type=Path, metavar="CHECKOUT", help="run the server of another checkout")
    parser.add_argument("--pause", type=float, default=1, help="mean seconds of a model's turn in `guarded`")
    parser.add_argument("--patience", type=float, default=600, help="seconds after which a server is given up on")
    for flag, value in _SERVE_FLAGS.items():
        parser.add_argument(flag, dest=flag, metavar=value, help="passed on to `beliefscope serve`")
    given = parser.parse_args()
    if unknown := [name for name in given.loads if name not in LOADS]:
        parser.error(f"there is no load {unknown[0]}; choose from {', '.join(LOADS)}")
    if given.server and not (given.server / "collector" / "beliefscope").is_dir():
        parser.error(f"{given.server} is not a checkout of Beliefscope")
    if given.scale <= 0:
        parser.error("the scale must be above 0")
    flags = [f"{flag}={value}" for flag in _SERVE_FLAGS if (value := getattr(given, flag))]
    gave_up, spawn = False, multiprocessing.get_context("spawn")
    for name in given.loads or LOADS:
        print(f"{name}: {LOADS[name].__doc__}", flush=True)
        began = time.perf_counter()
        # A process for each load, so that spans which one left in the SDK don't reach the next one's server.
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, spawn) as pool:
            settings = Settings(given.scale, given.server, flags, given.pause, given.patience, Path(scratch))
            try:
                pool.submit(LOADS[name], settings).result()
            except (GaveUp, NotStarted) as reason:
                show(f"Gave up: {reason}")
                gave_up = True
        show(f"(took {time.perf_counter() - began:.0f} s)")
    return int(gave_up)


if __name__ == "__main__":
    sys.exit(main())
