"""Writes a data folder, a backup and a spooled run that every later version must open, and the answers to give.

python scripts/keep_data.py NAME                  with this checkout's code, into tests/kept/NAME
python scripts/keep_data.py NAME --commit COMMIT  with that commit's
"""

import argparse
import getpass
import gzip
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import httpx

ROOT = Path(__file__).resolve().parents[1]
PARTS = ("schemas", "sdk", "collector", "dashboard", "testing")
SUBJECT, ERASED = "customer-1041", "customer-to-erase"
TO_ERASE = f"""
from beliefscope import sdk as bs

@bs.agent(name="intake", subject={ERASED!r})
def intake(message):
    bs.believe("shoe_size", 43, source="user", lasting=True)

intake("My shoes are a 43.")
"""
TO_SPOOL = """
from beliefscope import sdk as bs

bs.agent(name="late")(lambda request: "Delivered at last.")("Wait for the collector.")
"""


class Code:
    """The Beliefscope of one checkout, with none of the user's settings."""

    def __init__(self, checkout: Path, scratch: Path) -> None:
        self.checkout = checkout
        self._env = {
            name: value for name, value in os.environ.items() if not name.startswith(("BELIEFSCOPE_", "OTEL_"))
        }
        self._env["PYTHONPATH"] = os.pathsep.join(str(checkout / part) for part in PARTS)
        self._env["BELIEFSCOPE_SPOOL_DIR"] = str(scratch / "spool")
        self._env["BELIEFSCOPE_ADMIN_KEY"] = self._env["BELIEFSCOPE_API_KEY"] = secrets.token_hex(32)

    def python(self, *arguments: object) -> str:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.checkout, env=self._env, text=True)

    def beliefscope(self, *arguments: object) -> str:
        return self.python("-m", "beliefscope.collector", *arguments)

    @contextmanager
    def serving(self, data: Path) -> Iterator[httpx.Client]:
        command = [sys.executable, "-m", "beliefscope.collector", "serve", "--port", "0", "--data", str(data)]
        command += ["--ontology", "examples/ontology.toml"]
        with subprocess.Popen(command, cwd=self.checkout, env=self._env, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url = next(found[1] for line in server.stdout if (found := re.search(r"is at (\S+)", line)))
                self._env["BELIEFSCOPE_ENDPOINT"] = url
                hooks = {"response": [httpx.Response.raise_for_status]}
                with httpx.Client(base_url=url, timeout=60, trust_env=False, event_hooks=hooks) as http:
                    http.headers["Authorization"] = f"Bearer {self._env['BELIEFSCOPE_API_KEY']}"
                    yield http
            finally:
                server.terminate()


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def wait_for(check: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 120
    while not (result := check()):
        if time.monotonic() > deadline:
            sys.exit("The server never got there.")
        time.sleep(0.2)
    return result


def foreign_trace() -> dict[str, Any]:
    """As an instrumentation of the GenAI conventions would send it."""

    def span(number: int, operation: str, parent: str, said: dict[str, str]) -> dict[str, Any]:
        attributes = {"operation.name": operation, **said}
        return {
            "traceId": "f0" * 16,
            "spanId": f"{number:016x}",
            "parentSpanId": parent,
            "name": operation,
            "startTimeUnixNano": str(time.time_ns() - 10**9 + number),
            "endTimeUnixNano": str(time.time_ns() - number * 10**6),
            "attributes": [{"key": f"gen_ai.{key}", "value": {"stringValue": it}} for key, it in attributes.items()],
        }

    call = {"tool.name": "get_weather", "tool.call.arguments": '{"city": "Tromsø"}', "tool.call.result": "Snow, -4 °C"}
    spans = [span(1, "invoke_agent", "", {"agent.name": "forecast"}), span(2, "execute_tool", f"{1:016x}", call)]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def use(code: Code, http: httpx.Client) -> dict[str, Any]:
    """Puts something of every kind into the store, and returns the erased subject's spans."""

    def get(path: str) -> Any:
        return http.get(f"/api/v1{path}").json()

    def all_delivered(alert: str, count: int) -> bool:
        return [each["state"] for each in get(f"/alerts/{alert}")["deliveries"]] == ["delivered"] * count

    receiver = HTTPServer(("127.0.0.1", 0), Webhook)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    channels = [{"type": "webhook", "url": f"http://127.0.0.1:{receiver.server_port}/"}]
    rule = {"name": "refunds drift", "agent": "refund", "channels": channels}
    rule_id = http.post("/api/v1/alerts/rules", json=rule).json()["id"]
    for example in ("refund_agent.py", "three_agents.py", "healthy_chat.py"):
        code.python(f"examples/{example}")
    code.python("-c", TO_ERASE)
    http.post("/v1/traces", json=foreign_trace())

    alert = wait_for(lambda: get("/alerts")["alerts"])[0]["id"]
    wait_for(lambda: all_delivered(alert, 1))
    http.post(f"/api/v1/alerts/{alert}/resolve")
    wait_for(lambda: all_delivered(alert, 2))
    # So that whoever opens the folder calls nobody.
    http.put(f"/api/v1/alerts/rules/{rule_id}", json=rule | {"enabled": False})

    run = get("/runs?agent=refund")["runs"][0]["run_id"]
    finding = get(f"/runs/{run}/report")["findings"][0]["id"]
    review = {"type": "finding", "target": finding, "verdict": "confirmed", "note": "The cache was stale."}
    http.post(f"/api/v1/runs/{run}/reviews", json=review)
    code.beliefscope("replay", run, "--agent", "examples/refund_agent.py:refund")
    erased = json.loads(code.beliefscope("export", ERASED))["resourceSpans"]
    code.beliefscope("erase", ERASED, "--yes")
    wait_for(lambda: get("/runs?agent=forecast")["runs"])
    wait_for(lambda: all(each["score"] is not None for each in get("/runs?limit=1000")["runs"]))
    return {"resourceSpans": erased}


def answers_of(http: httpx.Client) -> dict[str, Any]:
    """Of each answer, the fields that rest on what was stored: no wording, no score, nothing that time changes."""
    answers: dict[str, Any] = {}

    def note(path: str, wanted: dict[str, Any]) -> Any:
        answers[path] = only(http.get(f"/api/v1{path}").json(), wanted)
        return answers[path]

    heads = fields("run_id project agent version subject conversation started_at status steps request")
    runs = note("/runs?limit=1000", {"runs": heads, "total": None})["runs"]
    refund, foreign = (next(it["run_id"] for it in runs if it["agent"] == name) for name in ("refund", "forecast"))
    seen = {"observations": fields("source text arguments")}
    for run, step in ((refund, 1), (refund, 7), (refund, 40), (foreign, 1)):
        note(f"/runs/{run}/steps/{step}", seen)
    cause = {"cause": fields("tool call_id step"), "replay": fields("verdict")}
    note(f"/runs/{refund}/report", {"findings": fields("id kind step belief before after") | cause, "gaps": None})
    note(f"/runs/{refund}/replays", fields("verdict finding_id"))
    note("/reviews", fields("run_id type target verdict note reviewed_at"))
    note("/alerts/rules", {"rules": fields("id name agent enabled") | {"channels": fields("type")}})
    alert = note("/alerts", {"alerts": fields("id rule_id state runs started_at")})["alerts"][0]["id"]
    note(f"/alerts/{alert}", {"deliveries": fields("reason state")})
    note("/subjects", {"subjects": fields("subject claims conversations")})
    as_of = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    note(f"/subjects/{SUBJECT}/beliefs?as_of={as_of}", {"beliefs": fields("key value")})
    return answers


def fields(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split())


def only(value: Any, wanted: dict[str, Any] | None) -> Any:
    if wanted is None or value is None:
        return value
    if isinstance(value, list):
        return [only(each, wanted) for each in value]
    return {name: only(value[name], inner) for name, inner in wanted.items()}


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def check_for_traces(contents: bytes, scratch: Path) -> None:
    names = (str(scratch), str(ROOT), sys.prefix, f"{Path.home()}/", socket.gethostname(), getpass.getuser())
    for name in names:
        # A short name is an ordinary word too, so it counts only as a whole value.
        if (name if "/" in name or len(name) > 8 else f'"{name}"').encode() in contents:
            sys.exit(f"What was written names this machine ({name}), so it was not kept.")


def keep(code: Code, scratch: Path, kept: Path) -> None:
    data, backup, archive = scratch / "data", scratch / "backup.zip", scratch / "folder.tar.xz"
    with code.serving(data) as http:
        erased = use(code, http)
        expected = {"answers": answers_of(http), "erased_subject": ERASED, "erased_spans": erased}
        if " backup " in code.beliefscope("--help"):  # the first release has neither keys nor backups
            expected["key"] = code.beliefscope("keys", "create", "--role", "admin", "--all-projects").strip()
            code.beliefscope("backup", backup)
    code.python("-c", TO_SPOOL)
    spooled = list((scratch / "spool").rglob("*.spans*"))
    answers = json.dumps(expected, indent=1)
    (data / "beliefscope.lock").unlink()
    with tarfile.open(archive, "w:xz") as folder:
        folder.add(data / "clickhouse", "clickhouse", filter=anonymous)
    with tarfile.open(archive) as folder:
        links = "".join(each.linkname for each in folder).encode()
    contents = [answers.encode(), links, *(file.read_bytes() for file in data.rglob("*") if file.is_file())]
    contents += [gzip.decompress(file.read_bytes()[8:]) for file in spooled]
    if backup.exists():
        with ZipFile(backup) as rows:
            contents += map(rows.read, rows.namelist())
    check_for_traces(b"\n".join(contents), scratch)
    kept.mkdir(parents=True, exist_ok=True)
    (kept / "answers.json").write_text(answers + "\n", encoding="utf-8")
    for file in filter(Path.exists, (archive, backup)):
        (kept / file.name).write_bytes(file.read_bytes())
    for number, file in enumerate(sorted(spooled)):
        (kept / f"spooled-{number}{file.suffix}").write_bytes(file.read_bytes())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", help="what is kept under this name is replaced")
    parser.add_argument("--commit")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        checkout = Path(temporary, "code") if given.commit else ROOT
        if given.commit:
            checkout.mkdir()
            source = subprocess.check_output(["git", "archive", given.commit], cwd=ROOT)
            subprocess.run(["tar", "x"], input=source, cwd=checkout, check=True)
        keep(Code(checkout, Path(temporary)), Path(temporary), ROOT / "tests" / "kept" / given.name)
