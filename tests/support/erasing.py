"""For tests of erasure: a server that can be looked into, and runs whose spans a test can hold back."""

import subprocess
import sys
import time
from dataclasses import replace

from beliefscope.collector.formats.otlp import spans_of
from beliefscope.schemas.run import End, Identity, Observation, Run, Start, Step
from support.server import ROOT, Server


def serving(folder, *flags):
    return Server("serve", "--data", folder, *flags, command=(sys.executable, ROOT / "tests/support/inside.py"))


def tables_with(server, text):
    return {table: count for table, count in server.get("/inside/tables", text=text).items() if count}


def files_with(folder, text):
    found = subprocess.run(["grep", "-rlsF", text, folder], capture_output=True, text=True)
    return found.stdout.split()


def run_ids(server, **filters):
    return {each["run_id"] for each in server.get("/runs", limit=1000, **filters)["runs"]}


def made(run_id, text, subject=None, recalls=None, steps=1, started=None, **identity):
    """A run's spans, which a test can hold back or send twice. The first is its end, and the second its start."""
    at = started or time.time_ns()
    seen = [Observation("past recall", {"note": text}, {"subject": recalls})] if recalls else []
    each = [Step(number, at + number, at + number + 1) for number in range(steps)]
    each[0].observations = seen
    whole = Run(Identity(run_id, "made", subject=subject, **identity), Start(at, text), each, None)
    return replace(whole, end=End(at, at + steps, "ok", steps))


def send(server, *runs):
    assert server.post([span for each in runs for span in spans_of(each, "")]).status_code == 200
