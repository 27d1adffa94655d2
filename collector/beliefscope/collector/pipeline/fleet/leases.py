"""Who is in the fleet, and which worker has each partition of the conversations, and the lead."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count
from typing import Final, NamedTuple

from beliefscope.collector.pipeline.fleet.connection import Connection

PARTITIONS: Final = tuple(map(str, range(32)))
LEADER: Final = "leader"
SECONDS_A_LEASE: Final = 5
# The holder stops this much sooner, so that what it has begun to write is there when the next one reads.
_MARGIN = 1

# A lease lasts while its holder renews its membership and asks for it. A server whose last renewal is older than the
# caller's has been emptied, or has gone back to a snapshot. It doesn't know the leases that are still running, so for
# one lease's time it grants only those that a worker says it has.
_RENEW = """
local members, deadlines, leases, epoch, renewed, settling = unpack(KEYS)
local me, about, length, asked = ARGV[1], ARGV[2], tonumber(ARGV[3]), cjson.decode(ARGV[4])
local clock, last = redis.call('TIME'), tonumber(redis.call('GET', renewed) or 0)
local now = math.max(clock[1] * 1000 + math.floor(clock[2] / 1000), last)
if last < tonumber(ARGV[5]) then
    redis.call('DEL', leases, epoch)
    redis.call('SET', settling, 1, 'PX', ARGV[6])
end
redis.call('SET', epoch, me .. now, 'NX')
redis.call('SET', renewed, now)
redis.call('HSET', members, me, about)
redis.call('ZADD', deadlines, now + length, me)
for _, gone in ipairs(redis.call('ZRANGEBYSCORE', deadlines, 0, now)) do
    redis.call('ZREM', deadlines, gone)
    redis.call('HDEL', members, gone)
end
for _, name in ipairs(redis.call('HKEYS', leases)) do
    local holder = redis.call('HGET', leases, name)
    if redis.call('HEXISTS', members, holder) == 0 or (holder == me and asked[name] == nil) then
        redis.call('HDEL', leases, name)
    end
end
local is_open = redis.call('EXISTS', settling) == 0
for name, is_held in pairs(asked) do
    if is_held or is_open then redis.call('HSETNX', leases, name, me) end
end
return {now, redis.call('GET', epoch), redis.call('HVALS', members), redis.call('HGETALL', leases)}
"""


class Member(NamedTuple):
    """`url` is where the others reach it."""

    id: str
    is_worker: bool
    url: str


@dataclass(frozen=True, slots=True)
class View:
    """`terms` has a number for each lease of this process, which changes if it has been without it.

    `share` are the leases that it should have. It begins no work under the others, and gives them up. `epoch` changes
    when the server has lost data, and `spell` when this process has been out of the fleet.
    """

    epoch: str = ""
    spell: int = 0
    workers: dict[str, Member] = field(default_factory=dict)
    members: frozenset[str] = frozenset()
    holders: dict[str, Member] = field(default_factory=dict)
    terms: dict[str, int] = field(default_factory=dict)
    share: frozenset[str] = frozenset()
    until: float = 0


class Leases:
    """It `is_first` if no other worker can be holding a lease."""

    def __init__(self, connection: Connection, own: Member, is_first: bool) -> None:
        self.own, self._connection = own, connection
        self._view, self._terms = View(), count(1)
        # The server's time of the last renewal. Where other workers run, there must have been one.
        self._renewed_at = int(not is_first)

    @property
    def view(self) -> View:
        """Once the leases may have run out, it has only the workers that were last known."""
        view = self._view
        return view if time.monotonic() < view.until else View(view.epoch, view.spell, view.workers)

    def renew(self, in_use: Collection[str]) -> None:
        """Take its share of the leases. None that work is going on under is given up, or taken again once lost."""
        view, until = self.view, time.monotonic() + SECONDS_A_LEASE - _MARGIN
        asked = {name: name in view.terms for name in view.share.difference(in_use) | (view.terms.keys() & in_use)}
        epoch, members, leases = self._send(asked, SECONDS_A_LEASE * 1000)
        if view.until and not self.view.until:  # they have run out meanwhile
            return
        every = {each.id: each for each in (Member(*json.loads(about)) for about in members)}
        workers = {name: each for name, each in every.items() if each.is_worker}
        holders = {
            name.decode(): workers[holder.decode()] for name, holder in zip(leases[::2], leases[1::2], strict=True)
        }
        terms = {name: view.terms.get(name) or next(self._terms) for name in holders if holders[name] == self.own}
        share = frozenset([LEADER, *share_of(self.own.id, workers)] if self.own.is_worker else ())
        spell = view.spell + (not view.until)
        self._view = View(epoch.decode(), spell, workers, frozenset(every), holders, terms, share, until)

    def leave(self) -> None:
        self._view = View()
        self._send({}, 0)

    def _send(self, asked: dict[str, bool], milliseconds: int) -> tuple[bytes, list[bytes], list[bytes]]:
        keys = list(map(self._connection.key, ("members", "deadlines", "leases", "epoch", "renewed", "settling")))
        about, lease = json.dumps(self.own), SECONDS_A_LEASE * 1000
        given = self.own.id, about, milliseconds, json.dumps(asked), self._renewed_at, lease
        with self._connection.client() as client:
            self._renewed_at, epoch, members, leases = client.eval(_RENEW, len(keys), *keys, *given)
        return epoch, members, leases


def share_of(worker: str, workers: Collection[str]) -> list[str]:
    """Return its partitions. The shares are even, and few partitions move when a worker comes or goes."""
    shares, (least, more) = Counter[str](), divmod(len(PARTITIONS), len(workers))
    own = []
    for partition in PARTITIONS:
        most = least + (sum(size > least for size in shares.values()) < more)
        free = (each for each in workers if shares[each] < most)
        chosen = max(free, key=lambda each: hashlib.sha256(f"{each} {partition}".encode()).digest())
        shares[chosen] += 1
        own += [partition] * (chosen == worker)
    return own
