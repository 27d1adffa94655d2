"""`beliefscope serve`."""

import argparse
import errno
import gc
import ipaddress
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import uvicorn

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.api.app import create_app
from beliefscope.collector.cli.extracting import extraction_settings
from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import Refusal
from beliefscope.collector.extraction.settings import ExtractionSettings
from beliefscope.collector.ingest.grpc_listener import GrpcListener
from beliefscope.collector.store import Database, Store, open_embedded, open_server
from beliefscope.collector.subjects.ontology_file import Ontologies, read_ontologies
from beliefscope.dashboard.app import create_dashboard

_GRPC_PORT, _HTTP_PORT = 4317, 4318


def run(arguments: argparse.Namespace) -> int:
    if arguments.clickhouse and arguments.data:
        raise Refusal("--data is for embedded ClickHouse, so it can't be used with a ClickHouse server.")
    extraction, ontologies = extraction_settings(arguments), read_ontologies(arguments.ontology)
    default = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "beliefscope"
    folder = (arguments.data or default).expanduser()
    with (
        listen(arguments.host, arguments.port) as listener,
        closing(Engine(arguments.tuning, arguments.semantic)) as engine,
    ):
        grpc = _listen_for_grpc(listener, arguments.grpc_port)
        database = open_server(arguments.clickhouse) if arguments.clickhouse else open_embedded(folder)
        names = [*arguments.allow_host, arguments.host]
        if exposed := not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            names.append(socket.gethostname())
            print("Warning: there is no login, so whoever can reach this port can read every run.", file=sys.stderr)
        names += [arguments.public_url] if arguments.public_url else []
        alerts = AlertSettings(
            arguments.public_url or "", Reach(exposed, tuple(arguments.alert_allow)), arguments.alerts
        )
        where = "ClickHouse server" if arguments.clickhouse else f"data in {folder}"
        where += f"; OTLP over gRPC at {grpc.address}" if grpc else ""
        where += f"; steps are sent to {extraction.host} for extraction" if extraction else ""
        serve(
            listener,
            database,
            engine,
            alerts,
            names,
            lambda url: print(f"Beliefscope is at {url} ({where})", flush=True),
            grpc,
            extraction,
            ontologies,
        )
    return 0


def listen(host: str, port: int, flag: str = "--port") -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EADDRINUSE:
            raise Refusal(
                f"Port {port} on {host} is taken; stop what uses it, or choose another with {flag}."
            ) from None
        reason = os.strerror(number).lower() if number and number > 0 else "no such host"
        raise Refusal(f"Can't listen on {host}, port {port}: {reason}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _listen_for_grpc(listener: socket.socket, given: int | str | None) -> GrpcListener | None:
    host, port = listener.getsockname()[:2]
    if given == "off" or (given is None and port != _HTTP_PORT):
        return None
    wanted = _GRPC_PORT if given is None else int(given)
    try:
        listen(host, wanted, "--grpc-port").close()  # for its message: gRPC doesn't say why it couldn't listen
        return GrpcListener(host, wanted)
    except (Refusal, RuntimeError) as error:
        if given is not None:
            raise Refusal(str(error)) from None
        print(f"Warning: OTLP over gRPC is off. {error}", file=sys.stderr)
        return None


def serve(
    listener: socket.socket,
    database: Database,
    engine: Engine,
    alerts: AlertSettings,
    names: Collection[str],
    ready: Callable[[str], None],
    grpc: GrpcListener | None = None,
    extraction: ExtractionSettings | None = None,
    ontologies: Ontologies | None = None,
) -> None:
    """Until Ctrl+C or SIGTERM. `ready` is called on a thread of its own, with the server's address."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            threading.Thread(target=ready, args=[url], daemon=True).start()

    # Uvicorn raises the signal again once it has stopped. As an exception, it lets the database close.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(database), suppress(KeyboardInterrupt):
        alerts = replace(alerts, site=alerts.site or url)
        pages, forget = create_dashboard(url)
        app = create_app(Store(database), engine, alerts, names, pages, forget, grpc, extraction, ontologies)
        # A long run is millions of small objects. By default, a third of its time goes on looking for cycles in them.
        gc.freeze()
        gc.set_threshold(100_000, 10, 10)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10, ws="none")
        Server(config).run([listener])
