"""The news that waits in this process, and the choice of what to work on next."""

import heapq
import threading
import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline.news import Key, News, Urgency

# In bytes of spans under way, for each urgency. A lane's share is small, so that what joins it doesn't wait long.
_OF_A_LANE = 2**20
_OF_ALL_LANES = 16 * 2**20
# Past this, only small pieces of work begin.
_OF_LARGE_ONES = 32 * 2**20
# What a piece of work counts for in its lane. One large conversation doesn't close the lane to the others.
_LEAST, _MOST = 2**13, _OF_A_LANE // 4
_SMALL = 4 * _LEAST
_TRACES_KNOWN = 100_000


class _Lane(NamedTuple):
    project: str
    is_foreign: bool


@dataclass(eq=False, slots=True)
class Item:
    """News, with those who are to hear of its end. `askers` hear of a failure too, and `receipts` only of the end."""

    news: News
    receipts: list[Callable[[], object]] = field(default_factory=list)
    askers: list[Future[None]] = field(default_factory=list)
    not_before: float = 0.0
    # The passes that its analysis process didn't survive, and those that the text models' answers called for.
    crashes: int = 0
    rounds: int = 0

    @property
    def key(self) -> Key:
        return self.news.key

    @property
    def lane(self) -> _Lane:
        return _Lane(self.key.project, self.key.kind != "conversation")


@dataclass(slots=True)
class _Taken:
    item: Item
    size: int
    is_over: threading.Event = field(default_factory=threading.Event)

    @property
    def weight(self) -> int:
        return min(max(self.size, _LEAST), _MOST)


class Backlog:
    """Each project has lanes of its own. A live lane is worked from both ends, so a fresh run passes a flood."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._lanes = {urgency: defaultdict[_Lane, dict[Key, Item]](dict) for urgency in Urgency}
        self._waiting: dict[Key, Item] = {}
        self._taken: dict[Key, _Taken] = {}
        self._timers: dict[float, OrderedDict[Key, tuple[float, News]]] = defaultdict(OrderedDict)
        # Hashes, so that no name is kept.
        self._agents_traces: OrderedDict[int, None] = OrderedDict()
        self._is_closed = False

    def put(self, items: Iterable[Item]) -> None:
        with self._changed:
            for item in items:
                if self._is_wanted(item.news):
                    self._join(item)
                else:
                    _finish(item)
            self._changed.notify_all()

    def ask(self, news: Iterable[News]) -> list[Future[None]]:
        """Each future is done once a pass that began after this call has stored its results."""
        items = [Item(each, askers=[Future()]) for each in news]
        futures = [item.askers[0] for item in items]
        self.put(items)
        if self._is_closed:
            self.close()
        return futures

    def later(self, news: News, seconds: float) -> None:
        """Have it wait from then on. It replaces the last for its key with the same delay."""
        with self._changed:
            if earlier := self._timers[seconds].pop(news.key, None):
                news.members = earlier[1].members | news.members
            self._timers[seconds][news.key] = time.monotonic() + seconds, news

    def forget_later(self, project: str, names: Collection[str]) -> None:
        """Drop what was to wait from later on, if it is about these runs or traces."""
        with self._changed:
            for timers in self._timers.values():
                for key, (_, news) in list(timers.items()):
                    if key.project == project and any(name in names for name in (key.name, *news.members)):
                        del timers[key]

    def take(self, urgency: Urgency, timeout: float) -> list[Item]:
        """Return what there is room for. Each item must be given to `done` or `put_back`."""
        with self._changed:
            self._wake_timers()
            if self._is_closed or (items := list(self._take(urgency))):
                return [] if self._is_closed else items
            self._changed.wait(timeout)
            return []

    def weigh(self, item: Item, size: int) -> None:
        """Correct the bytes that an item was taken for, now that they are known."""
        with self._changed:
            self._taken[item.key].size = size

    def done(self, item: Item, error: Exception | None = None) -> None:
        if self._release(item):
            _finish(item, error)

    def put_back(self, item: Item, seconds: float = 0, error: Exception | None = None) -> None:
        """Those who asked for it get the error, if there is one, and wait no longer."""
        with self._changed:
            if not self._release(item):
                return
            if error:
                _answer(item, error)
                item.news.urgency = min(item.news.urgency, Urgency.LIVE)
            item.not_before = time.monotonic() + seconds
            self._join(item)
            if self._is_closed:
                self.close()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            for item in chain(self._waiting.values(), (each.item for each in self._taken.values())):
                _answer(item, StoreUnavailable("the server is stopping"))
            self._changed.notify_all()

    def wait_for_current(self, project: str | None = None) -> None:
        """Return once the work that is under way is over. It doesn't hold up what begins meanwhile."""
        with self._changed:
            current = [each.is_over for key, each in self._taken.items() if project in (None, key.project)]
        for is_over in current:
            while not is_over.wait(0.1):
                if self._is_closed:
                    raise StoreUnavailable("the server is stopping")

    def under_way(self) -> list[Key]:
        with self._changed:
            return list(self._taken)

    def has(self, key: Key) -> bool:
        with self._changed:
            return key in self._waiting or key in self._taken

    def count(self, *urgencies: Urgency) -> int:
        """Return how many items wait or are under way."""
        with self._changed:
            waiting = sum(len(lane) for urgency in urgencies for lane in self._lanes[urgency].values())
            return waiting + sum(each.item.news.urgency in urgencies for each in self._taken.values())

    def is_long(self, urgency: Urgency) -> bool:
        """Whether more waits than one read takes."""
        return self.count(urgency) > 2 * _OF_A_LANE // _LEAST

    def lag(self) -> float:
        """Return the seconds for which the oldest live news has waited."""
        with self._changed:
            items = [*self._waiting.values(), *(each.item for each in self._taken.values())]
        now = time.time()
        return now - min([now, *(item.news.since for item in items if item.news.urgency is not Urgency.STORED)])

    def _is_wanted(self, news: News) -> bool:
        if news.key.kind != "trace":
            return True
        if news.is_hint:
            return hash(news.key) in self._agents_traces
        self._agents_traces[hash(news.key)] = None
        self._agents_traces.move_to_end(hash(news.key))
        if len(self._agents_traces) > _TRACES_KNOWN:
            self._agents_traces.popitem(last=False)
        return True

    def _join(self, item: Item) -> None:
        if known := self._waiting.get(item.key):
            if item.news.urgency > known.news.urgency:
                self._leave(known)
            if item.key.kind == "calls" and item.news.since < known.news.since:  # which keep their order
                known.news.members = item.news.members | known.news.members
            known.news.merge(item.news)
            known.receipts += item.receipts
            known.askers += item.askers
            known.crashes, known.rounds = max(known.crashes, item.crashes), max(known.rounds, item.rounds)
            known.not_before = 0 if known.askers else max(known.not_before, item.not_before)
            item = known
        self._waiting[item.key] = self._lanes[item.news.urgency][item.lane][item.key] = item

    def _leave(self, item: Item) -> None:
        lanes = self._lanes[item.news.urgency]
        del self._waiting[item.key], lanes[item.lane][item.key]
        if not lanes[item.lane]:
            del lanes[item.lane]

    def _release(self, item: Item) -> bool:
        with self._changed:
            if (taken := self._taken.get(item.key)) is None or taken.item is not item:
                return False
            del self._taken[item.key]
            taken.is_over.set()
            self._changed.notify_all()
            return True

    def _wake_timers(self) -> None:
        now = time.monotonic()
        for timers in self._timers.values():
            while timers and next(iter(timers.values()))[0] <= now:
                _, (_, news) = timers.popitem(last=False)
                news.since = time.time()
                self._join(Item(news))

    def _take(self, urgency: Urgency) -> Iterator[Item]:
        own = [each for each in self._taken.values() if each.item.news.urgency is urgency]
        total, weight, used = sum(e.size for e in own), sum(e.weight for e in own), Counter[_Lane]()
        for each in own:
            used[each.item.lane] += each.weight
        for lane in sorted(self._lanes[urgency], key=used.__getitem__):
            # A lane is filled once it is half empty, since every read of the store has a fixed cost.
            is_filled = used[lane] <= _OF_A_LANE // 2
            room = _OF_A_LANE if is_filled else _OF_A_LANE * 3 // 2
            for item in self._candidates(urgency, lane) if is_filled else self._fresh_and_small(urgency, lane, own):
                if used[lane] >= room or (used[lane] and weight > _OF_ALL_LANES):
                    break
                if item.news.size > _MOST and total > _OF_LARGE_ONES and urgency is not Urgency.ASKED:
                    continue
                self._leave(item)
                taken = self._taken[item.key] = _Taken(item, item.news.size)
                used[lane], weight, total = used[lane] + taken.weight, weight + taken.weight, total + taken.size
                yield item

    def _candidates(self, urgency: Urgency, lane: _Lane) -> list[Item]:
        items, most = self._lanes[urgency][lane].values(), _OF_A_LANE // _LEAST

        oldest = list(islice(self._ready(items), most))
        if urgency is not Urgency.LIVE:
            return oldest
        latest = heapq.nlargest(most, self._ready(items), key=lambda item: item.news.active_at)
        return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(latest, oldest)))))

    def _fresh_and_small(self, urgency: Urgency, lane: _Lane, taken: list[_Taken]) -> list[Item]:
        """Return those that needn't wait for a busy lane to have room."""
        if urgency is not Urgency.LIVE:
            return []
        latest = max(each.item.news.active_at for each in taken if each.item.lane == lane)
        last_come = self._ready(islice(reversed(self._lanes[urgency][lane].values()), _OF_A_LANE // _LEAST))
        return [item for item in last_come if item.news.size <= _SMALL and item.news.active_at > latest]

    def _ready(self, items: Iterable[Item]) -> Iterator[Item]:
        now = time.monotonic()
        return (item for item in items if item.not_before <= now and item.news.key not in self._taken)


def _answer(item: Item, error: Exception | None) -> None:
    askers, item.askers = item.askers, []
    for asker in askers:
        asker.set_exception(error) if error else asker.set_result(None)


def _finish(item: Item, error: Exception | None = None) -> None:
    for receipt in item.receipts:
        receipt()
    _answer(item, error)
