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
from beliefscope.collector.pipeline.fleet.leases import SECONDS_A_LEASE, Leases, Member, View
from beliefscope.collector.pipeline.fleet.mailbox import Mailbox
from beliefscope.collector.pipeline.fleet.streams import Entry, Streams, partition_of
from beliefscope.collector.pipeline.news import Key, News, Urgency
from beliefscope.collector.pipeline.work_queue import MOST_WAITING, SECONDS_TO_CATCH_UP, Moved, WorkQueue, wait_for
from beliefscope.collector.repeating import Repeating

NEWS: Final = msgspec.msgpack.Decoder(list[News])

_RENEW_EVERY, _TAKE_OVER_EVERY, _SECONDS_TO_JOIN = 0.25, 10, 3
# What a worker holds in its backlog. The rest waits in the streams.
_ROOM = {Urgency.LIVE: MOST_WAITING // 2, Urgency.STORED: 1000}
_A_WRITE = 2000
_LARGEST_REQUEST = 2**20
# By then a dead worker's leases have passed to others.
_FAILOVER = SECONDS_A_LEASE + 3


class FleetQueue(WorkQueue):
    """Raises Refusal if the server can't be used. `is_first` is as for `Leases`.

    Unless it `is_fit` to work, it lets its leases run out, so that others take them.
    """

    def __init__(self, url: str, database: str, own: Member, is_first: bool, is_fit: Callable[[], bool]) -> None:
        super().__init__()
        self._is_fit = is_fit
        connection = Connection(url, database)
        self.leases, self.mailbox = Leases(connection, own, is_first), Mailbox(connection, own.id)
        self._streams, self._changed = Streams(connection), threading.Condition()
        self._unsent, self._finished = {urgency: list[News]() for urgency in _ROOM}, list[Entry]()
        self._has_overflowed, self._lag = False, 0.0
        # The fleet as it was at the last look for lost news, and the epoch of the last read, unless that failed.
        self._refilled, self._read_in = View(), ""
        # For each partition, the term in which its entries were last taken over, and when.
        self._taken_over: dict[str, tuple[int, float]] = {}
        self._threads = [
            Repeating("queue's mailbox", self.mailbox.listen, 0, retry=0.5),
            Repeating("queue's writer", self._write, 0, retry=0.5),
            Repeating("renewal of leases", self._renew, _RENEW_EVERY, retry=0.5),
            *([Repeating("queue's reader", self._read, 0, retry=0.5)] if own.is_worker else []),
        ]

    def start(self) -> None:
        """Return once it has the leases that are free, unless the server is away."""
        mailbox, *others = self._threads
        mailbox.start()
        self.mailbox.is_listening.wait(_SECONDS_TO_JOIN)
        with suppress(QueueUnavailable):
            self.leases.renew(())  # which tells its share
            self.leases.renew(())
        for thread in others:
            thread.start()

    def stop(self) -> None:
        for thread in reversed(self._threads):
            thread.stop()
        self.mailbox.close()
        with suppress(QueueUnavailable):
            self._write()
            self.leases.leave()

    def add(self, news: Collection[News]) -> None:
        with self._changed:
            for each in news:
                if len(unsent := self._unsent[urgency := min(each.urgency, Urgency.LIVE)]) < MOST_WAITING // 2:
                    unsent.append(msgspec.structs.replace(each, urgency=urgency))
                else:
                    self._has_overflowed = True
            self._changed.notify()

    def catch_up(self, news: Collection[News]) -> None:
        """It asks again for as long as it may take a lease to find a new holder."""
        deadline = time.monotonic() + _FAILOVER
        while True:
            try:
                return self._ask_holders(news)
            except Moved:
                if time.monotonic() > deadline or not self.leases.view.until:
                    raise
                time.sleep(0.1)

    def waiting(self) -> int:
        return len(self._unsent[Urgency.STORED]) + self._streams.count(Urgency.STORED) or int(self._has_overflowed)

    def lag(self) -> float:
        unsent = (time.time() - each.since for each in self._unsent[Urgency.LIVE][:1])
        return max(self._lag, self.backlog.lag(), *unsent)

    def needs_refill(self) -> bool:
        """A process that has gone may have stored spans, and not lived to say so."""
        if has_room := self._has_overflowed and not (any(self._unsent.values()) or self._streams.count(Urgency.STORED)):
            self._has_overflowed = False
        was, now = self._refilled, self.leases.view
        self._refilled = now
        return has_room or was.epoch not in ("", now.epoch) or bool(was.members - now.members)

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
        return self.mailbox.ask(holder.id, kind, body, seconds, lambda: holder.id in self.leases.view.members)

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
        if self._is_fit():
            self.leases.renew({partition_of(key) for key in self.backlog.under_way()})
        self._lag = self._streams.lag()

    def _write(self) -> None:
        live, stored = self._unsent[Urgency.LIVE], self._unsent[Urgency.STORED]
        with self._changed:
            self._changed.wait_for(lambda: live or stored or self._finished, _RENEW_EVERY)
            some_live, some_stored = live[:_A_WRITE], stored[:_A_WRITE]
            finished = self._finished[:] if max(len(live), len(stored)) <= _A_WRITE else []
        if some_live or some_stored or finished:
            self._streams.write(some_live + some_stored, finished)
            with self._changed:
                del live[: len(some_live)], stored[: len(some_stored)], self._finished[: len(finished)]

    def _read(self) -> None:
        view, now = self.leases.view, time.monotonic()
        read_in, self._read_in = self._read_in, ""
        if read_in != view.epoch:  # an answer may have been lost, or the groups
            self._streams.start_over()
            self._taken_over = {}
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
        self._read_in = view.epoch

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
