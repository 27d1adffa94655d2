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
from functools import partial
from urllib.parse import urlsplit

import uvicorn
from starlette.types import ASGIApp

from beliefscope.collector.access.authentication import AccessSettings, Authentication
from beliefscope.collector.api.app import App
from beliefscope.collector.api.on_demand import OnDemand
from beliefscope.collector.cli.access_flags import MAKE_ONE, admin_secret
from beliefscope.collector.cli.collecting import data_folder, open_database
from beliefscope.collector.cli.process import settings_of
from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import Refusal
from beliefscope.collector.ingest.grpc_listener import GrpcListener
from beliefscope.collector.pipeline import Launcher
from beliefscope.collector.service.collector import Collector
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import Database, Store
from beliefscope.collector.store.sql import Sql
from beliefscope.collector.upkeep.growth import growth_at_start

_GRPC_PORT, _HTTP_PORT = 4317, 4318
# A guard check passes between threads several times, and may wait this long for the interpreter lock at each.
_SWITCH_SECONDS = 0.001


def run(arguments: argparse.Namespace) -> int:
    access = AccessSettings(admin_secret(), arguments.no_auth)
    if access.admin_secret and access.waived:
        raise Refusal("--no-auth lets everyone in, but an admin key is set; leave out one of the two.")
    with (
        closing(Launcher()) as launcher,
        listen(arguments.host, arguments.port) as listener,
        closing(Engine(arguments.tuning, arguments.semantic)) as engine,
    ):
        names = [*arguments.allow_host, arguments.host]
        if exposed := not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            names.append(socket.gethostname())
        names += [arguments.public_url] if arguments.public_url else []
        names += [arguments.advertise] if arguments.advertise else []
        settings = settings_of(arguments, exposed, arguments.advertise or _own_url(listener, arguments.queue))
        grpc = _listen_for_grpc(listener, arguments.grpc_port)
        where = "ClickHouse server" if arguments.clickhouse else f"data in {data_folder(arguments)}"
        where += f"; OTLP over gRPC at {grpc.address}" if grpc else ""
        where += f"; runs are deleted after {settings.retention / 86_400:g} days" if settings.retention else ""
        where += (
            f"; steps are sent to {settings.extraction.endpoint.host} for extraction" if settings.extraction else ""
        )
        if settings.judge and settings.judge.endpoint:
            where += f"; masked runs are sent to {settings.judge.endpoint.host}, to be judged by {settings.judge.model}"

        database = open_database(arguments)

        def ready(url: str) -> None:
            growth = f"; {growth_at_start(Sql(database))}" if settings.keeps_all_runs else ""
            print(f"Beliefscope is at {url} ({where}{growth})", flush=True)

        admit = partial(_authentication, access, arguments.host if exposed else None, shared=settings.role != "all")
        serve(listener, database, engine, launcher, settings, names, admit, ready, grpc)
    return 0


def _authentication(
    access: AccessSettings, exposed_at: str | None, store: Store, shared: bool = False
) -> Authentication:
    authentication = Authentication(store, access)
    if shared and access.admin_secret:
        authentication.keyring.close_store()
    if authentication.is_on:
        why = "" if access.admin_secret else ", since the store has keys; BELIEFSCOPE_ADMIN_KEY is not set"
        print(f"Authentication is on{why}.", flush=True)
    elif exposed_at is not None and not access.waived:
        raise Refusal(
            f"On {exposed_at or 'every address'}, other machines could read every run, so the server needs "
            f"authentication: {MAKE_ONE}\nIf your own proxy checks credentials, pass --no-auth."
        )
    elif exposed_at is not None or len(authentication.keyring):
        print("Warning: with --no-auth, whoever can reach this port can read every run.", file=sys.stderr)
    return authentication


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
    launcher: Launcher,
    settings: Settings,
    names: Collection[str],
    admit: Callable[[Store], Authentication],
    ready: Callable[[str], None],
    grpc: GrpcListener | None = None,
) -> None:
    """Until Ctrl+C or SIGTERM. `ready` is called on a thread of its own, with the server's address."""
    url = _own_url(listener)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            threading.Thread(target=ready, args=[url], daemon=True).start()

    # Uvicorn raises the signal again once it has stopped. As an exception, it lets the database close.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(database), suppress(KeyboardInterrupt):
        settings = replace(settings, alerts=replace(settings.alerts, site=settings.alerts.site or url))
        authentication = admit(store := Store(database))
        pages = OnDemand(partial(_dashboard, url))
        collector = Collector(store, engine, settings, launcher, [pages.forget, authentication.runs.forget])
        app = App(collector, authentication, names, pages, grpc)
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.freeze()  # what is here by now stays, so no collection need walk it
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10, ws="none")
        Server(config).run([listener])


def _own_url(listener: socket.socket, towards: str | None = None) -> str:
    """Where it listens on every address, take the one that leads `towards` a URL's host, or else loopback."""
    host, port = listener.getsockname()[:2]
    if loopback := {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host):
        host = loopback
        # To connect a datagram socket sends nothing, but chooses its address.
        with suppress(OSError, ValueError), socket.socket(listener.family, socket.SOCK_DGRAM) as probe:
            probe.connect((urlsplit(towards or "").hostname or loopback, port))
            host = probe.getsockname()[0]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _dashboard(url: str) -> tuple[ASGIApp, Callable[[], None]]:
    # Imported only now: it is half of a start, and many processes never show a page.
    from beliefscope.dashboard.app import create_dashboard

    return create_dashboard(url)
