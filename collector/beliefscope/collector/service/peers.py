"""The processes on one ClickHouse server. Each keeps a row there, so an erasure knows of all that may still write."""

import hashlib
import socket
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.repeating import Repeating
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import Store
from beliefscope.collector.store.processes import Process

_BEAT, _GONE_AFTER = 3.0, 10.0
# Long enough that a store which is only busy doesn't cost every worker its leases.
_CUT_OFF_AFTER = 30.0


class Peers:
    def __init__(self, store: Store, engine: Engine, settings: Settings) -> None:
        self.id = uuid.uuid4().hex
        self._store, self._engine, self._settings = store, engine, settings
        self._beating = Repeating("heartbeat", self._beat, _BEAT)
        self._reached_at = time.monotonic()

    def start(self) -> None:
        with suppress(StoreUnavailable):  # an erasure is to know of this process before it writes
            self._beat()
        self._beating.start()

    def stop(self) -> None:
        self._beating.stop()
        with suppress(StoreUnavailable):
            self._store.processes.write(self._own()._replace(is_up=False))

    def others(self) -> list[Process]:
        return [each for each in self._store.processes.heard_within(_GONE_AFTER) if each.id != self.id]

    def reaches_store(self) -> bool:
        return time.monotonic() - self._reached_at < _CUT_OFF_AFTER

    def has_workers(self) -> bool:
        return any(each.role == "worker" for each in self.others())

    def concerns(self) -> list[str]:
        return list(concerns_about([self._own(), *self.others()]))

    def _own(self) -> Process:
        settings = self._settings
        shaping = self._engine.versions(), settings.ontologies, settings.judge and settings.judge.model
        engine = hashlib.sha256(repr(shaping).encode()).hexdigest()[:16]
        return Process(self.id, settings.role, socket.gethostname(), engine)

    def _beat(self) -> None:
        try:
            self._store.processes.write(self._own())
        except StoreUnavailable:
            self._store.ping()  # with a full disk it can still serve the pages
            self._reached_at = time.monotonic()
            raise
        self._reached_at = time.monotonic()
        if self._settings.queue:  # the leader may have another judge by now
            self._store.judgements.forget_setups()


def concerns_about(processes: list[Process]) -> Iterator[str]:
    roles = Counter(each.role for each in processes)
    if roles["all"] and len(processes) > 1:
        yield "A process without --queue shares the store with others, so alerts may be sent twice; give all one queue."
    elif not (roles["all"] or roles["worker"]):
        yield "No worker is running, so no run is analysed and there are no alerts, guard checks or recalls."
    elif len({each.engine for each in processes if each.role == "worker"}) > 1:
        yield "The workers differ in version, --tuning, --semantic, --ontology or --judge-model; give all the same."
