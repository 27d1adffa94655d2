"""How long a recall of 200 beliefs takes among 100,000 subjects, and how soon a claim is seen.

python benchmarks/recall_speed.py

The ledger is written straight into a new data folder, and then read through the SDK from a real server. The baselines
are a request that the server answers without work, and the same recall where the store holds few subjects.
"""

import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

from beliefscope import sdk as bs
from beliefscope.collector.store import Store, open_embedded
from beliefscope.collector.store.subjects import LedgerRow
from beliefscope.collector.subjects.ledgers import ENTRY
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.report import Cause

SUBJECTS, CLAIMS_OF_MOST = 100_000, 10
MEASURED, BELIEFS, CLAIMS = 200, 200, 300
LONG_LEDGER = 10_000

http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
chance = random.Random(7)


def rows_of(subject: str, claims: int) -> Iterator[LedgerRow]:
    for number in range(claims):
        key, run_id = f"preferences.topic_{number % BELIEFS}", f"{chance.getrandbits(128):032x}"
        value, at = f"choice {chance.randrange(3)}", datetime.now(UTC) - timedelta(minutes=claims - number)
        cause = Cause(
            run_id, "user", None, 0, f"I would rather have {value} from now on", 0, 0, 40, "It gave the value."
        )
        claim = Claim(f"{chance.getrandbits(80):020x}", key, value, at, "user", "support", run_id=run_id, cause=cause)
        yield LedgerRow("default", subject, claim.id, "claim", run_id, 0, 0, ENTRY.dump_json(claim).decode())


@contextmanager
def serving(subjects: int) -> Iterator[str]:
    """Of the subjects, `MEASURED` have 200 beliefs, spread among the others."""
    sizes = {f"user-{number}": CLAIMS_OF_MOST for number in range(subjects)}
    sizes |= dict.fromkeys(measured(subjects), CLAIMS) | {"long": LONG_LEDGER}
    names = chance.sample(list(sizes), len(sizes))
    with tempfile.TemporaryDirectory() as folder:
        with closing(open_embedded(Path(folder))) as database:
            rows = (row for name in names for row in rows_of(name, sizes[name]))
            while batch := list(islice(rows, 50_000)):
                Store(database).subjects.append(batch)
        command = [sys.executable, "-m", "beliefscope.collector", "serve", "--port", "0", "--data", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url = re.findall(r"http://\S+", server.stdout.readline())[0]
                bs.configure(endpoint=url)
                time.sleep(5)  # for the merges that it starts with
                yield url
            finally:
                bs.flush()
                server.terminate()


def measured(subjects: int) -> list[str]:
    return [f"user-{number}" for number in range(0, subjects, subjects // MEASURED)]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


@bs.agent(subject=lambda subject: subject)
def recalling(subject: str) -> float:
    began = time.perf_counter()
    assert len(bs.recall(subject)) == BELIEFS
    return 1000 * (time.perf_counter() - began)


def recalls(names: list[str]) -> list[float]:
    """Each in a run of its own, which the server has analysed before the next."""
    times = []
    for name in names:
        times.append(recalling(name))
        bs.flush()
        time.sleep(0.3)
    return times


@bs.agent(subject=lambda subject, url: subject, request="My limits have changed.")
def claiming(subject: str, url: str) -> tuple[float, float]:
    """How long a critical write takes, and how long until another reader sees an ordinary one."""
    critical = timed(lambda: bs.believe("budget_limit", 300, source="user", critical=True))
    time.sleep(0.3 + chance.random() / 5)

    def state_and_wait() -> None:
        bs.believe("seat", "aisle", source="user", lasting=True)
        while b'"aisle"' not in http.open(f"{url}/api/v1/subjects/{subject}/beliefs").read():
            time.sleep(0.02)

    return critical, timed(state_and_wait)


def show(what: str, times: list[float], baseline: float) -> None:
    middle, high = median(times), quantiles(times, n=20)[-1]
    print(f"{what:<50} {middle:7.1f} ms, p95 {high:7.1f} ms  {middle / baseline:6.1f}x")


def main() -> None:
    with serving(MEASURED):
        few = recalls(measured(MEASURED)[::2])
    with serving(SUBJECTS) as url:
        names, others = measured(SUBJECTS)[::2], measured(SUBJECTS)[1::2]
        empty = [timed(lambda: http.open(f"{url}/api/v1/ontology").read()) for _ in range(200)]
        report = partial(show, baseline=median(empty))
        report("A request that needs no work", empty)
        report(f"First recall, among {MEASURED} subjects", few)
        report(f"First recall, among {SUBJECTS:,} subjects", recalls(names))
        report("Later recall", recalls(names))
        for which in ("First", "Later"):
            report(f"{which} recall, back to back, outside a run", [timed(partial(bs.recall, name)) for name in others])
        written = [claiming(name, url) for name in names[:40]]
        report("Critical write", [each[0] for each in written])
        report("Ordinary claim, until another reader sees it", [each[1] for each in written])
        first, later = (timed(lambda: bs.recall("long")) for _ in range(2))
        print(f"A ledger of {LONG_LEDGER:,} claims: {first:.0f} ms at first, then {later:.0f} ms")


if __name__ == "__main__":
    main()
