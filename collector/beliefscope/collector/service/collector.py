"""Puts a server process together, on its own or as one of a fleet."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from beliefscope.collector.engine import Engine
from beliefscope.collector.guard.outcomes import Outcome
from beliefscope.collector.pipeline import BROKEN, Analysing, Launcher, Listener, LocalQueue, Pipeline, Pool
from beliefscope.collector.pipeline.fleet import FleetQueue, Member
from beliefscope.collector.repeating import Repeating, Threads
from beliefscope.collector.service.fleet import Fleet
from beliefscope.collector.service.leader import Leader
from beliefscope.collector.service.parts import Parts
from beliefscope.collector.service.peers import Peers
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import Store

_TIDY_EVERY = 1.0


class Collector:
    """`caches` are as for `Parts`. Raises Refusal if the settings can't be used."""

    def __init__(
        self,
        store: Store,
        engine: Engine,
        settings: Settings,
        launcher: Launcher,
        caches: Sequence[Callable[[], None]] = (),
    ) -> None:
        self.store, self.settings, self.guard_checks = store, settings, Counter[Outcome]()
        self.fleet: Fleet | None = None
        self._leader: Leader | None = None
        self._launcher, self._pool = launcher, Pool(launcher, settings.analysis_processes)
        self._peers = peers = None if store.sql.database.is_embedded else Peers(store, engine, settings)
        # Each may rest on those before it, so they stop in the opposite order.
        self._threads = Threads(peers) if peers else Threads()
        if settings.queue and peers:
            own = Member(peers.id, settings.role == "worker", settings.advertised)
            queue = FleetQueue(
                settings.queue, store.sql.database.name, own, not peers.has_workers(), peers.reaches_store
            )
            self.parts = Parts(store, engine, settings, self._pool, queue, caches)
            self.fleet = Fleet(self.parts, queue, peers)
            self._threads += [queue, self.parts.writer, *self._analysis(self.fleet), self.fleet]
        else:
            self.parts = Parts(store, engine, settings, self._pool, LocalQueue(), caches)
            self._leader = Leader(self.parts)
            self._threads += [self.parts.writer, *self._analysis(self._leader), self._leader.threads]

    @property
    def leader(self) -> Leader | None:
        """It is None while another process leads."""
        return self.fleet.leader if self.fleet else self._leader

    def start(self) -> None:
        self._threads.start()

    def stop(self) -> None:
        self._threads.stop()
        self._pool.close()

    def concerns(self) -> list[str]:
        """What is amiss among the processes that share the store, a sentence each."""
        shared = [each for part in (self._peers, self.fleet) if part for each in part.concerns()]
        return shared + [BROKEN] * self._launcher.is_broken

    def _analysis(self, listener: Listener) -> Threads:
        if self.settings.role == "ingest":
            return Threads()
        parts, live = self.parts, self.parts.live
        analysing = Analysing(self.store, parts.engine, parts.queue, live, parts.staging, listener)
        tidying = Repeating("tidying of memory", partial(live.tidy, self.settings.retention), _TIDY_EVERY)
        return Threads(Pipeline(parts.queue, live, analysing, parts.translating), tidying)
