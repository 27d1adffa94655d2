"""Keeps the processes on one ClickHouse server aware of each other."""

import hashlib
import socket
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import Refusal, StoreUnavailable
from beliefscope.collector.service.repeating import Repeating
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import Store
from beliefscope.collector.store.notices import Notice
from beliefscope.collector.store.processes import Process

_BEAT = 2.0
_PAUSE = 0.2
_GONE_AFTER = 10.0
_SYNC_TIMEOUT = 60.0
_OWNING = ("owner", "all")


class Fleet:
    """Raises Refusal if this is a second owner. `backlog` counts the runs that it has yet to work out again."""

    def __init__(self, store: Store, engine: Engine, settings: Settings) -> None:
        self.backlog: Callable[[], int] = lambda: 0
        self._store, self._engine, self._lock = store, engine, threading.Lock()
        self._ontologies = settings.ontologies
        part, parts = settings.share or (0, 0)
        self._own = Process(uuid.uuid4().hex, settings.role, socket.gethostname(), part, parts, "")
        self._beating = Repeating("heartbeat", self._beat, _BEAT)
        if settings.role == "owner":
            self._take_over()

    def start(self) -> None:
        with suppress(StoreUnavailable):  # an erasure is to know of this process before it writes
            self._beat()
        self._beating.start()

    def stop(self) -> None:
        self._beating.stop()
        with suppress(StoreUnavailable):
            self._beat(is_up=False)

    def sync(self) -> None:
        """Returns once each other process has finished the writes that it had begun, and has emptied its caches."""
        token, deadline = time.time_ns(), time.monotonic() + _SYNC_TIMEOUT
        self._store.notices.send([Notice("all", "sync", "", "", token)])
        while behind := [each for each in self._others() if each.role not in _OWNING and each.synced < token]:
            if time.monotonic() > deadline:
                raise StoreUnavailable(f"the {behind[0].role} on {behind[0].host} is up, but doesn't answer")
            time.sleep(_PAUSE)

    def confirm(self, token: int) -> None:
        """This process has done what `sync` asks."""
        self._beat(synced=max(token, self._own.synced))

    def backlog_of_all(self) -> int:
        return self.backlog() + sum(each.backlog for each in self._others())

    def concerns(self) -> list[str]:
        return list(concerns_about([self._as_it_is(), *self._others()]))

    def _others(self) -> dict[Process, int]:
        heard = self._store.processes.heard_within(_GONE_AFTER)
        return {each: seen for each, seen in heard.items() if each.id != self._own.id}

    def _as_it_is(self) -> Process:
        engine = hashlib.sha256(repr((self._engine.versions(), self._ontologies)).encode()).hexdigest()[:16]
        return self._own._replace(engine=engine, backlog=self.backlog())

    def _beat(self, synced: int | None = None, is_up: bool = True) -> None:
        with self._lock:
            self._own = self._own._replace(synced=synced or self._own.synced, is_up=is_up and self._own.is_up)
            self._store.processes.write(self._as_it_is())

    def _take_over(self) -> None:
        """An owner that was killed has left its row, but no longer writes it."""
        first = {each.id: seen for each, seen in self._others().items()}
        deadline = time.monotonic() + 2.5 * _BEAT
        while owners := {each: seen for each, seen in self._others().items() if each.role in _OWNING}:
            for each, seen in owners.items():
                if seen != first.get(each.id):
                    raise Refusal(
                        f"A process on {each.host} already owns this database's alerts and critical writes; "
                        "stop it, or start this one with --role ingest or --role worker."
                    )
                if time.monotonic() > deadline:
                    self._store.processes.write(each._replace(is_up=False))
            time.sleep(_PAUSE)


def concerns_about(fleet: list[Process]) -> Iterator[str]:
    roles = Counter(each.role for each in fleet)
    if roles["owner"] + roles["all"] > 1:
        yield "Several processes own alerts, so each alert is sent several times; leave one, with --role owner."
    if roles["all"]:
        if roles["ingest"] or roles["worker"]:
            yield "A process without --role sees only the spans that it takes itself; start it with --role owner."
        return
    if not roles["owner"]:
        yield "No owner is running, so there are no alerts, guard checks or recalls; start one with --role owner."
    shares = {(each.part, each.parts) for each in fleet if each.parts}
    if not shares:
        yield "No process analyses runs; start a worker, or give the owner --share 1/1."
    elif len(sizes := {parts for _, parts in shares}) > 1:
        yield f"The workers disagree on how many shares there are: {' and '.join(map(str, sorted(sizes)))}."
    elif missing := [
        f"{part}/{parts}" for parts in sizes for part in range(1, parts + 1) if (part, parts) not in shares
    ]:
        yield f"No worker has share {', '.join(missing[:10])}, so those runs wait; start one with that --share."
    if len({each.engine for each in fleet if each.role != "ingest"}) > 1:
        yield "The owner and the workers differ in version, --tuning, --semantic or --ontology; give all the same."
