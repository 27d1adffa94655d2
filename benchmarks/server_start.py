"""The time from `serve` to a 200 from /healthz, beside Phoenix's.

python benchmarks/server_start.py [--without-phoenix]

A first start makes the tables in an empty folder, and a later one opens that folder again. Each figure is the median of
three, after one start that fills the system's caches.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median

from server_processes import Running, beliefscope, isolate, phoenix

ROUNDS = 3


def starts(server: Callable[[Path], AbstractContextManager[Running]]) -> tuple[float, float]:
    def seconds(folder: Path) -> float:
        with server(folder) as running:
            return running.seconds_to_ready

    with tempfile.TemporaryDirectory() as scratch:
        seconds(Path(scratch, "warming"))
        folders = [Path(scratch, str(number)) for number in range(ROUNDS)]
        return median(map(seconds, folders)), median(map(seconds, folders))


def main() -> None:
    with_phoenix = isolate("--without-phoenix" not in sys.argv)
    first, later = starts(beliefscope)
    print(f"Beliefscope: {first:.2f} s at first, {later:.2f} s later")
    if with_phoenix:
        peer_first, peer_later = starts(phoenix)
        print(f"Phoenix: {peer_first:.2f} s at first, {peer_later:.2f} s later")
        print(f"Beliefscope takes {first / peer_first:.2f} and {later / peer_later:.2f} of Phoenix's time")


if __name__ == "__main__":
    main()
