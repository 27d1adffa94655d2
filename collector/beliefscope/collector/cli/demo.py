"""`beliefscope demo`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from beliefscope.collector.access.authentication import AccessSettings, Authentication
from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.cli.serve import listen, serve
from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import Refusal
from beliefscope.collector.pipeline import Launcher
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import Store, open_embedded
from beliefscope.collector.subjects.ontology_file import read_ontologies
from beliefscope.schemas.paths import run_link
from beliefscope.sdk._client import Client

_PORT = 4318
# Those of one row run at the same time. The last are the first in the list of runs.
_EXAMPLES = (
    ("three_agents.py", "on_call_agent.py", "healthy_chat.py"),
    ("coding_agent.py", "refund_agent.py"),
    ("order_desk.py",),
)
# The demo opens on this agent's last run.
_OPENING = "order-desk"


def run(arguments: argparse.Namespace) -> int:
    try:
        listener = listen("127.0.0.1", _PORT if arguments.port is None else arguments.port)
    except Refusal:
        if arguments.port is not None:
            raise
        listener = listen("127.0.0.1", 0)
        print(f"Port {_PORT} is taken, so the demo uses port {listener.getsockname()[1]}.", flush=True)
    with listener, closing(Launcher()) as launcher, tempfile.TemporaryDirectory(prefix="beliefscope-demo-") as scratch:
        alerts = AlertSettings(reach=Reach(exposed=False))
        database, ontologies = (
            open_embedded(arguments.data or Path(scratch)),
            read_ontologies(_examples_folder() / "ontology.toml"),
        )
        serve(
            listener,
            database,
            Engine(),
            launcher,
            Settings(alerts, ontologies),
            [],
            _open_to_all,
            partial(_run_examples, scratch),
        )
    return 0


def _open_to_all(store: Store) -> Authentication:
    if (authentication := Authentication(store, AccessSettings())).is_on:
        raise Refusal("The demo has no login, and this data folder has API keys; use `beliefscope serve` for it.")
    return authentication


def _run_examples(scratch: str, url: str) -> None:
    # The user's own settings could turn recording off, or send the examples' spans elsewhere.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("BELIEFSCOPE_", "OTEL_"))}
    environment |= {"BELIEFSCOPE_ENDPOINT": url, "BELIEFSCOPE_SPOOL_DIR": scratch}
    for together in _EXAMPLES:
        started = {}
        for name in together:
            print(f"Running the example {name}", flush=True)
            command = [sys.executable, str(_examples_folder() / name)]
            started[name] = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        for name in (name for name, process in started.items() if process.wait()):
            print(f"The example {name} failed.", file=sys.stderr)
    if latest := json.loads(Client(url).get("/api/v1/runs", agent=_OPENING, limit=1))["runs"]:
        url += run_link(latest[0]["run_id"], None)
    print(f"Open {url} to see an agent misreport a result. The Overview has the other examples.")
    print("Ctrl+C stops the demo.", flush=True)


def _examples_folder() -> Path:
    package = Path(__file__).resolve().parents[2]
    in_wheel, in_checkout = package / "examples", package.parents[1] / "examples"
    return in_wheel if in_wheel.is_dir() else in_checkout
