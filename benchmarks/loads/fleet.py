"""A fleet of three workers and an ingest process: what it asks of ClickHouse while idle, and how soon it fails over.

It needs `valkey-server` or `redis-server`. ClickHouse is the tests' HTTP front on the embedded engine.
"""

import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

from valkey import Valkey, ValkeyError

from beliefscope.collector.pipeline.fleet.streams import partition_of
from beliefscope.collector.pipeline.news import Key
from loads.coding_runs import hijacked_payment
from loads.figures import show, show_delays
from loads.run_spans import SdkRun, whole
from loads.watched_server import GaveUp, Server, Settings
from loads.webhook import Alerts, alerts_of
from server_load import request_of
from server_processes import Running, beliefscope, free_port

_FRONT = Path(__file__).parents[2] / "tests/support/clickhouse_http.py"
_FRONTS_USER = "writer:p%40ss%20word"
_WORKERS, _IDLE_TRIALS, _KILLS = 3, 8, 3
# One sweep of the store falls into it.
_IDLE_SECONDS = 60


class Fleet:
    def __init__(self, stack: ExitStack, settings: Settings) -> None:
        self._stack, self._settings = stack, settings
        self.workers: list[Running] = []
        self.queries = stack.enter_context(_Counting(stack.enter_context(_clickhouse(settings.new_folder()))))
        self.queue = stack.enter_context(_valkey(queue_port := free_port()))
        self._flags = ["--clickhouse", f"http://{_FRONTS_USER}@127.0.0.1:{self.queries.port}/fleet"]
        self._flags += ["--queue", f"valkey://127.0.0.1:{queue_port}", *settings.flags]
        self.ingest = Server(self._start("--role", "ingest"))

    def fill_up(self) -> None:
        """Start the workers that are missing, and wait until they have their shares."""
        self.workers += [self._start() for _ in range(_WORKERS - len(self.workers))]
        _until(lambda: sorted(Server(each).metric("fleet_partitions") for each in self.workers) == [10, 11, 11])
        _until(lambda: self.worker(leads=True))

    def worker(self, leads: bool) -> Running | None:
        return next((each for each in self.workers if Server(each).metric("fleet_leader") == leads), None)

    def run_at(self, worker: Running, alerts: Alerts) -> tuple[str, bytes]:
        """Return the tool and the request of a hijacked run that falls to this worker."""
        members, leases = (self.queue.hgetall(f"beliefscope:fleet:{name}") for name in ("members", "leases"))
        assert isinstance(members, dict) and isinstance(leases, dict)
        script = hijacked_payment(tool := alerts.new_tool())
        while True:
            run = SdkRun(script)
            if (
                f'"{worker.url}"'
                in members[leases[partition_of(Key("default", "conversation", f"run:{run.identity.run_id}"))]]
            ):
                return tool, request_of(whole(run), script.agent)

    def _start(self, *flags: str) -> Running:
        folder, checkout = self._settings.new_folder(), self._settings.checkout
        return self._stack.enter_context(beliefscope(folder, checkout, [*self._flags, *flags]))


def failover(settings: Settings) -> None:
    """A fleet's idle queries, and a run's alert after kill -9 of its worker or the leader. The scale adds kills."""
    with ExitStack() as stack:
        fleet = Fleet(stack, settings)
        fleet.fill_up()
        alerts = stack.enter_context(alerts_of(fleet.ingest))

        def trial(holder: Running | None, victim: Running | None = None) -> float:
            assert holder
            tool, body = fleet.run_at(holder, alerts)
            if victim:
                fleet.workers.remove(victim)
                victim.process.kill()
            alerts.expect(tool)
            fleet.ingest.send([body])
            return alerts.delays([tool])[0]

        for each in fleet.workers:  # the first of each request loads code
            trial(each)
        idle = [trial(fleet.worker(leads=False)) for _ in range(settings.shrunk(_IDLE_TRIALS, 2))]
        time.sleep(2)
        before, seconds = fleet.queries.count, settings.shrunk(_IDLE_SECONDS, 10)
        time.sleep(seconds)
        rate = (fleet.queries.count - before) / seconds
        show(f"queries to ClickHouse by {_WORKERS + 1} idle processes: {rate:.1f} a second")
        for name, leads in ("its worker", False), ("the leader", True):
            delays = []
            for _ in range(settings.scaled(_KILLS)):
                delays.append(trial(fleet.worker(leads=False), fleet.worker(leads)))
                fleet.fill_up()
            show_delays(f"alert after kill -9 of {name}", delays, idle, "the idle")
        show(f"alerts that came more than once: {alerts.repeats}")


class _Counting(ThreadingTCPServer):
    """Passes connections on to a port, and counts the requests on them."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, target: int) -> None:
        self.count, counting = 0, self

        class Relay(BaseRequestHandler):
            def handle(self) -> None:
                with socket.create_connection(("127.0.0.1", target)) as onward:
                    threading.Thread(target=counting._copy, args=[onward, self.request], daemon=True).start()
                    counting._copy(self.request, onward)

        super().__init__(("127.0.0.1", 0), Relay)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := source.recv(2**16):
                self.count += chunk.startswith((b"POST /", b"GET /"))
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def _clickhouse(folder: Path) -> Iterator[int]:
    folder.mkdir()
    with subprocess.Popen([sys.executable, _FRONT, folder], stdout=subprocess.PIPE) as front:
        try:
            assert front.stdout
            yield int(front.stdout.readline())
        finally:
            front.kill()


@contextmanager
def _valkey(port: int) -> Iterator[Valkey]:
    if not (program := shutil.which("valkey-server") or shutil.which("redis-server")):
        raise GaveUp("there is no valkey-server or redis-server")
    command, client = (
        [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""],
        Valkey("127.0.0.1", port, decode_responses=True),
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            _until(client.ping)
            yield client
        finally:
            server.kill()


def _until(is_done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(ValkeyError):
            if is_done():
                return
        time.sleep(0.2)
    raise GaveUp("the fleet didn't settle within a minute")
