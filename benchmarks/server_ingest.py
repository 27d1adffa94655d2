"""How many spans a second become queryable, beside Phoenix, and the rate that ingest and analysis sustain together.

python benchmarks/server_ingest.py [--without-phoenix]

Eight senders post uncompressed protobuf, 512 spans of about 1 KB at a time, to a new server on the same cores.
Beliefscope's clock stops at its last answer. It is then killed, and the spans in its folder are counted. Phoenix's
clock stops when its database holds the last span.
"""

import sys
import tempfile
import time
from pathlib import Path

from server_load import SENDERS, Load, own_spans, plain_spans, refund_runs, send
from server_processes import Running, beliefscope, isolate, phoenix, query, wait_for_phoenix

REQUESTS, REFUND_REQUESTS = 300, 60


def phoenix_rate(folder: Path, load: Load) -> float:
    with phoenix(folder) as server:
        began = time.perf_counter()
        send(server.port, load.requests(SENDERS))
        wait_for_phoenix(server, SENDERS * load.spans)
        return SENDERS * load.spans / (time.perf_counter() - began)


def ingest(name: str, folder: Path, load: Load, peer: float | None) -> None:
    spans = REQUESTS * load.spans
    with beliefscope(folder) as server:
        began, cpu = time.perf_counter(), server.cpu_seconds()
        send(server.port, load.requests(REQUESTS))
        rate, cpu = spans / (time.perf_counter() - began), server.cpu_seconds() - cpu
        server.process.kill()
    if (kept := query(folder, "SELECT count() FROM spans FINAL")[0][0]) != spans:
        raise RuntimeError(f"Of {spans:,} spans, {kept:,} were kept.")
    ratio = f", {rate / peer:.0f} times Phoenix" if peer else ""
    print(f"{name} of {load.span_bytes:,} bytes: {rate:,.0f} a second{ratio}; {cpu / spans * 1e6:.0f} µs of CPU each")


def together(folder: Path, load: Load) -> None:
    with beliefscope(folder) as server:
        began = time.perf_counter()
        send(server.port, load.requests(REFUND_REQUESTS))
        while not (steps := analysed_steps(server, REFUND_REQUESTS * load.runs)):
            time.sleep(0.25)
        seconds = time.perf_counter() - began
    spans = REFUND_REQUESTS * load.spans
    print(f"Refund runs, stored and analysed: {spans / seconds:,.0f} spans or {steps / seconds:,.0f} steps a second")


def analysed_steps(server: Running, runs: int) -> int:
    """0 until each run has its verdict. All of them drift."""
    listed = server.get("/api/v1/runs?drifted=true&limit=1")
    return int(runs * listed["runs"][0]["steps"]) if listed["total"] == runs else 0


def main() -> None:
    with_phoenix = isolate("--without-phoenix" not in sys.argv)
    with tempfile.TemporaryDirectory() as name:
        scratch, plain = Path(name), plain_spans()
        if peer := phoenix_rate(scratch / "phoenix", plain) if with_phoenix else None:
            print(f"Phoenix, plain spans of {plain.span_bytes:,} bytes: {peer:,.0f} a second")
        ingest("Plain spans", scratch / "plain", plain, peer)
        ingest("Beliefscope's own spans", scratch / "own", own_spans(), peer)
        together(scratch / "together", refund_runs())


if __name__ == "__main__":
    main()
