"""Beliefscope and Phoenix as servers on loopback, for the other benchmarks to measure."""

import fcntl
import json
import os
import socket
import sqlite3
import struct
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peers import environment
from process_tree import CpuClock

PHOENIX = ("arize-phoenix==20.26.*", "opentelemetry-sdk<1.46")

_SECONDS_TO_START = 300
_PARTS = "schemas", "sdk", "collector", "dashboard", "testing"
_OUTER_NETWORK = "BELIEFSCOPE_BENCHMARK_OUTER_NETWORK"
_UNSHARE = ("unshare", "--map-root-user", "--net")
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1

_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class NotStarted(Exception):
    """The server exited, or took too long to answer its first request."""


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    port: int
    folder: Path
    seconds_to_ready: float
    clock: CpuClock

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def get(self, path: str) -> Any:
        return json.loads(self.read(path))

    def read(self, path: str, posted: object = None) -> bytes:
        body = None if posted is None else json.dumps(posted).encode()
        request = urllib.request.Request(self.url + path, body, {"Content-Type": "application/json"})
        with _http.open(request, timeout=120) as response:
            return bytes(response.read())

    def cpu_seconds(self) -> float:
        """Return the CPU time of the server and all its descendants, those that have ended included."""
        return self.clock.seconds()


def isolate(with_phoenix: bool = True) -> bool:
    """Starts this program again in a network of its own, and says whether Phoenix may run.

    Phoenix's gRPC listener ignores its host setting, so it only ever runs where there is nothing but loopback.
    """
    if not with_phoenix:
        return False
    if _OUTER_NETWORK not in os.environ and _can_unshare():
        _phoenix_python()  # while the package index can be reached
        os.environ[_OUTER_NETWORK] = os.readlink("/proc/self/ns/net")
        os.execvp(_UNSHARE[0], [*_UNSHARE, sys.executable, *sys.argv])
    if _is_isolated():
        with socket.socket() as control:
            fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        return True
    print("Phoenix is skipped: `unshare` can't make a network namespace here that has only loopback.")
    return False


@contextmanager
def beliefscope(folder: Path, checkout: Path | None = None, flags: Sequence[str] = ()) -> Iterator[Running]:
    """Run the server that is installed, or else that of `checkout`."""
    port, data = free_port(), [] if "--clickhouse" in flags else ["--data", str(folder)]
    command = [sys.executable, "-m", "beliefscope.collector", "serve", *data, "--port", str(port)]
    # From bytecode, like its peer.
    theirs = ("BELIEFSCOPE_", "OTEL_", "PYTHONDONTWRITEBYTECODE")
    settings = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    if checkout:
        settings["PYTHONPATH"] = os.pathsep.join(str(checkout.resolve() / part) for part in _PARTS)
    with _started([*command, *flags], settings, port, folder) as running:
        yield running


@contextmanager
def phoenix(folder: Path) -> Iterator[Running]:
    if not _is_isolated():
        raise RuntimeError("Phoenix may only run after isolate() has returned True.")
    port = free_port()
    settings = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    }
    with _started([str(_phoenix_python()), "-m", "phoenix.server.main", "serve"], settings, port, folder) as running:
        yield running


def wait_for_phoenix(running: Running, spans: int) -> None:
    """It answers before it stores, so its database is asked."""
    stored, grew = 0, time.monotonic()
    while stored < spans:
        time.sleep(0.1)
        with closing(sqlite3.connect(f"file:{running.folder / 'phoenix.db'}?mode=ro", uri=True)) as database:
            now = database.execute("SELECT count(*) FROM spans").fetchone()[0]
        if now > stored:
            stored, grew = now, time.monotonic()
        elif time.monotonic() - grew > 60:
            raise RuntimeError(f"Phoenix stored only {stored:,} of {spans:,} spans.")


def query(folder: Path, sql: str) -> list[Any]:
    """Asks the store of a Beliefscope that has stopped. A process can open only one, hence the child."""
    program = (
        "import json, pathlib, sys; from beliefscope.collector.store import Store, open_embedded;"
        "database = open_embedded(pathlib.Path(sys.argv[1]));"
        "print(json.dumps(Store(database).sql.rows(sys.argv[2]))); database.close()"
    )
    return list(json.loads(subprocess.check_output([sys.executable, "-c", program, folder, sql])))


@contextmanager
def _started(command: list[str], settings: dict[str, str], port: int, folder: Path) -> Iterator[Running]:
    folder.mkdir(exist_ok=True)
    log, began = folder.with_suffix(".log"), time.perf_counter()
    with log.open("wb") as output, subprocess.Popen(command, env=settings, stdout=output, stderr=output) as process:
        try:
            while not _is_ready(port):
                if process.poll() is not None or time.perf_counter() - began > _SECONDS_TO_START:
                    raise NotStarted(f"the server didn't start:\n{log.read_text()}")
                time.sleep(0.02)
            yield Running(process, port, folder, time.perf_counter() - began, CpuClock(process.pid))
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()


def _is_ready(port: int) -> bool:
    try:
        _http.open(f"http://127.0.0.1:{port}/healthz", timeout=60).close()
    except OSError:
        return False
    return True


def _phoenix_python() -> Path:
    return environment("phoenix", *PHOENIX)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _can_unshare() -> bool:
    try:
        return subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0
    except OSError:
        return False


def _is_isolated() -> bool:
    outer = os.environ.get(_OUTER_NETWORK)
    is_own = outer is not None and outer != os.readlink("/proc/self/ns/net")
    return is_own and [name for _, name in socket.if_nameindex()] == ["lo"]
