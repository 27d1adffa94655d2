"""The work queue of a fleet. A worker takes the news of the partitions that it has leases on."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import Final

import msgspec

from beliefscope.collector.pipeline.backlog import Item
from beliefscope.collector.pipeline.fleet.connection import Connection, QueueUnavailable
from beliefscope.collector.pipeline.fleet.leases import SECONDS_A_LEASE, Leases, Member
from beliefscope.collector.pipeline.fleet.mailbox import Mailbox
from beliefscope.collector.pipeline.fleet.streams import Entry, Streams, partition_of
from beliefscope.collector.pipeline.news import Key, News, Urgency
from beliefscope.collector.pipeline.work_queue import MOST_WAITING, SECONDS_TO_CATCH_UP, Moved, WorkQueue, wait_for
from beliefscope.collector.repeating import Repeating

NEWS: Final = msgspec.msgpack.Decoder(list[News])

_RENEW_EVERY, _TAKE_OVER_EVERY = 0.25, 10
# What a worker holds in its backlog. The rest waits in the streams.
_ROOM = {Urgency.LIVE: MOST_WAITING // 2, Urgency.STORED: 1000}
_A_WRITE = 2000
_LARGEST_REQUEST = 2**20
# By then a dead worker's leases have passed to others.
_FAILOVER = SECONDS_A_LEASE + 3


class FleetQueue(WorkQueue):
    """Raises Refusal if the server can't be used. `is_first` is as for `Leases`."""

    def __init__(self, url: str, database: str, own: Member, is_first: bool) -> None:
        super().__init__()
        connection = Connection(url, database)
        self.leases, self.mailbox = Leases(connection, own, is_first), Mailbox(connection, own.id)
        self._streams, self._changed = Streams(connection, own.id), threading.Condition()
        self._unsent, self._finished = list[News](), list[Entry]()
        self._epoch, self._has_overflowed, self._lag = "", False, 0.0
        # For each partition, the term in which its entries were last taken over, and when.
        self._taken_over: dict[str, tuple[int, float]] = {}
        self._threads = [
            Repeating("queue's mailbox", self.mailbox.listen, 0, retry=0.5),
            Repeating("queue's writer", self._write, 0, retry=0.5),
            Repeating("renewal of leases", self._renew, _RENEW_EVERY, retry=0.5),
            *([Repeating("queue's reader", self._read, 0, retry=0.5)] if own.is_worker else []),
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        for thread in reversed(self._threads):
            thread.stop()
        self.mailbox.close()
        with suppress(QueueUnavailable):
            self._write()
            self.leases.leave()

    def add(self, news: Collection[News]) -> None:
        live = [msgspec.structs.replace(each, urgency=min(each.urgency, Urgency.LIVE)) for each in news]
        with self._changed:
            room = max(MOST_WAITING - len(self._unsent), 0)
            self._unsent += live[:room]
            self._has_overflowed |= len(live) > room
            self._changed.notify()

    def catch_up(self, news: Collection[News]) -> None:
        self.with_failover(partial(self._ask_holders, news))

    def waiting(self) -> int:
        unsent = sum(each.urgency is Urgency.STORED for each in list(self._unsent))
        return unsent + self._streams.count(Urgency.STORED)

    def lag(self) -> float:
        unsent = next((time.time() - each.since for each in self._unsent[:100] if each.urgency is Urgency.LIVE), 0)
        return max(self._lag, self.backlog.lag(), unsent)

    def needs_refill(self) -> bool:
        was, self._epoch = self._epoch, self.leases.view.epoch
        if has_room := self._has_overflowed and not (self._unsent or self.waiting()):
            self._has_overflowed = False
        return has_room or was not in ("", self._epoch)

    def term(self, key: Key) -> int:
        view, partition = self.leases.view, partition_of(key)
        return view.terms.get(partition, 0) if partition in view.share else 0

    def may_store(self, key: Key) -> bool:
        return partition_of(key) in self.leases.view.terms

    def ask_holder(self, key: Key, kind: str, body: Callable[[], bytes], seconds: float) -> bytes | None:
        if not self.may_store(key) and len(request := body()) <= _LARGEST_REQUEST:
            with suppress(Moved, QueueUnavailable):
                return self.ask(partition_of(key), kind, request, seconds)
        return None

    def ask(self, lease: str, kind: str, body: bytes, seconds: float = SECONDS_TO_CATCH_UP) -> bytes:
        """Have the holder of a lease answer. Raise Moved if there is none, or if it loses the lease meanwhile."""
        if (holder := self.leases.view.holders.get(lease)) is None:
            raise Moved
        return self.mailbox.ask(holder.id, kind, body, seconds, lambda: holder.id in self.leases.view.workers)

    def with_failover(self, ask: Callable[[], object]) -> None:
        """Call it again for as long as it may take a lease to find a new holder."""
        deadline = time.monotonic() + _FAILOVER
        while True:
            try:
                ask()
                return
            except Moved:
                if time.monotonic() > deadline or not self.leases.view.workers:
                    raise
                time.sleep(0.1)

    def _ask_holders(self, news: Collection[News]) -> None:
        holders, theirs = self.leases.view.holders, defaultdict[Member | None, list[News]](list)
        for each in news:
            theirs[holders.get(partition_of(each.key))].append(each)
        # A copy, since the backlog merges other news into what it is given.
        own = self.backlog.ask(NEWS.decode(msgspec.msgpack.encode(theirs.pop(self.leases.own, []))))
        for some in theirs.values():
            self.ask(partition_of(some[0].key), "catch_up", msgspec.msgpack.encode(some))
        wait_for(own)

    def _renew(self) -> None:
        self.leases.renew({partition_of(key) for key in self.backlog.under_way()})
        self._lag = self._streams.lag()

    def _write(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._unsent or self._finished, _RENEW_EVERY)
            added = self._unsent[:_A_WRITE]
            finished = self._finished[:] if len(added) == len(self._unsent) else []
        if added or finished:
            self._streams.write(added, finished)
            with self._changed:
                del self._unsent[: len(added)], self._finished[: len(finished)]

    def _read(self) -> None:
        view, now = self.leases.view, time.monotonic()
        terms = {name: term for name, term in view.terms.items() if name.isdecimal() and name in view.share}
        last = {name: self._taken_over.get(name, (0, 0)) for name in terms}
        if due := [name for name, (term, at) in last.items() if term != terms[name] or now - at > _TAKE_OVER_EVERY]:
            self._put(self._streams.take_over([each for kind in _ROOM for each in self._streams.names(due, kind)]))
            self._taken_over |= {name: (terms[name], now) for name in due}
        wanted = (urgency for urgency, room in _ROOM.items() if self.backlog.count(urgency) < room)
        if streams := [stream for urgency in wanted for stream in self._streams.names(terms, urgency)]:
            self._put(self._streams.read(streams))
        else:
            time.sleep(_RENEW_EVERY / 2)

    def _put(self, entries: Iterable[Entry]) -> None:
        items = []
        try:
            for entry in entries:
                if entry.news:
                    items.append(Item(entry.news, [partial(self._finish, entry._replace(news=None))]))
                else:
                    self._finish(entry)
        finally:
            self.backlog.put(items)

    def _finish(self, entry: Entry) -> None:
        with self._changed:
            self._finished.append(entry)
            self._changed.notify()
