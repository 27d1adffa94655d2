"""The news on its way to the workers: two streams for each partition, each with one consumer group.

An entry is deleted once its work is stored, so the oldest one that is left tells the lag.
"""

import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from beliefscope.collector.pipeline.fleet.connection import Connection
from beliefscope.collector.pipeline.fleet.leases import PARTITIONS
from beliefscope.collector.pipeline.news import Key, News, Urgency

_GROUP = "workers"
# About 5 MB. Past that the oldest entries go, and their work is found in the store.
_LONGEST = 50_000
_A_READ = 200
_MILLISECONDS_TO_WAIT, _MILLISECONDS_TO_FORGET = 250, 5000
_DECODE = msgspec.msgpack.Decoder(News).decode


class Entry(NamedTuple):
    """`news` is None if it can't be read."""

    stream: str
    id: bytes
    news: News | None


def partition_of(key: Key) -> str:
    return PARTITIONS[zlib.crc32(msgspec.msgpack.encode(key)) % len(PARTITIONS)]


class Streams:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.start_over()

    def start_over(self) -> None:
        """Become a new consumer, so that `take_over` also yields what this process was given and never got."""
        self._consumer = uuid.uuid4().hex

    def names(self, partitions: Iterable[str], urgency: Urgency) -> list[str]:
        kind = "stored" if urgency is Urgency.STORED else "live"
        return [self._connection.key(f"news:{partition}:{kind}") for partition in partitions]

    def write(self, added: Iterable[News], finished: Iterable[Entry]) -> None:
        """In this order, so that work which leads to more is never out of the queue."""
        with self._connection.client() as client, client.pipeline(transaction=False) as commands:
            for news in added:
                [stream] = self.names([partition_of(news.key)], news.urgency)
                commands.xadd(stream, {"news": msgspec.msgpack.encode(news)}, maxlen=_LONGEST)
            for entry in finished:
                commands.xdel(entry.stream, entry.id).xack(entry.stream, _GROUP, entry.id)
            commands.execute()

    def read(self, streams: Collection[str]) -> list[Entry]:
        """Wait a moment for entries that no worker has been given."""
        with self._connection.client() as client:
            unread = dict.fromkeys(streams, ">")
            found = client.xreadgroup(_GROUP, self._consumer, unread, _A_READ, _MILLISECONDS_TO_WAIT)
        return [each for stream, entries in found for each in _entries(stream.decode(), entries)]

    def take_over(self, streams: Collection[str]) -> Iterator[Entry]:
        """Yield the entries that other consumers were given and haven't finished. It must come before `read`."""
        with self._connection.client() as client, client.pipeline(transaction=False) as commands:
            self._make_groups(client, streams)
            for stream in streams:
                commands.xinfo_consumers(stream, _GROUP)
            for stream, consumers in zip(streams, commands.execute(), strict=True):
                for other in (each for each in consumers if each["name"].decode() != self._consumer):
                    while pending := client.xpending_range(stream, _GROUP, "-", "+", _A_READ, other["name"]):
                        ids = [each["message_id"] for each in pending]
                        yield from _entries(stream, client.xclaim(stream, _GROUP, self._consumer, 0, ids))
                    # What it is given from now on would be forgotten with it, so not while it may still be reading.
                    if other["idle"] > _MILLISECONDS_TO_FORGET:
                        client.xgroup_delconsumer(stream, _GROUP, other["name"])

    def count(self, urgency: Urgency) -> int:
        with self._connection.client() as client, client.pipeline() as commands:
            for stream in self.names(PARTITIONS, urgency):
                commands.xlen(stream)
            return int(sum(commands.execute()))

    def lag(self) -> float:
        with self._connection.client() as client, client.pipeline(transaction=False) as commands:
            for stream in self.names(PARTITIONS, Urgency.LIVE):
                commands.xrange(stream, count=1)
            *oldest, (seconds, microseconds) = commands.time().execute()
        # An entry's id begins with its time in milliseconds.
        now, times = seconds + microseconds / 1e6, [int(each[0][0].split(b"-")[0]) / 1000 for each in oldest if each]
        return float(now - min([now, *times]))

    def _make_groups(self, client: Any, streams: Collection[str]) -> None:
        with client.pipeline(transaction=False) as commands:
            for stream in streams:
                commands.xgroup_create(stream, _GROUP, "0", mkstream=True)
            for result in commands.execute(raise_on_error=False):
                if isinstance(result, Exception) and "BUSYGROUP" not in str(result):
                    raise result


def _entries(stream: str, entries: Iterable[tuple[bytes | None, dict[bytes, bytes]]]) -> Iterator[Entry]:
    for entry_id, fields in entries:
        if entry_id is None:  # Redis 6 gives these for entries that have been deleted
            continue
        try:
            yield Entry(stream, entry_id, _DECODE(fields[b"news"]))
        except (KeyError, msgspec.DecodeError):
            yield Entry(stream, entry_id, None)
