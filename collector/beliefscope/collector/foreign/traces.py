"""The traces that are being translated. Recent ones stay in memory, since each prompt in one repeats the last."""

import logging
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.reading import Trace
from beliefscope.collector.foreign.threads import Links, links_of, lone_call
from beliefscope.collector.store import SpanRow, Store
from beliefscope.collector.store.rows import Link, TraceKey

_CHARACTERS_KEPT = 128 * 2**20
_CHARACTERS_WAITING = 64 * 2**20


@dataclass(frozen=True, slots=True)
class Group:
    """`awaits_events` marks a lone model call whose messages may be on their way as log records."""

    project: str
    name: str
    traces: list[TraceKey]
    activities: list[Activity]
    awaits_events: bool = False


class Traces:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._kept: OrderedDict[TraceKey, Trace] = OrderedDict()
        self._arrived = defaultdict[TraceKey, list[SpanRow]](list)
        self._waiting = self._size = 0

    def offer(self, trace: TraceKey, row: SpanRow) -> bool:
        """For the writer's thread. Says whether the trace is one of those kept."""
        with self._lock:
            if trace not in self._kept:
                return False
            self._arrived[trace].append(row)
            self._waiting += len(row.attributes)
            if self._waiting > _CHARACTERS_WAITING:  # they are on disk, and will be read from there
                self._forget(trace)
            return True

    def outdate(self, trace: TraceKey) -> bool:
        """It will be read again. Says whether it was one of those kept."""
        with self._lock:
            was_kept = trace in self._kept
            self._forget(trace)
        return was_kept

    def groups(self, wanted: Collection[TraceKey]) -> Iterator[Group]:
        """Each trace by itself, or with the others of its thread."""
        self._make_room()
        activities, lone = self._activities(wanted), dict[TraceKey, Links]()
        for trace in wanted:
            call = lone_call(activities[trace])
            if call and (links := links_of(call)).thread:
                lone[trace] = links
            else:
                yield Group(*trace, [trace], activities[trace], awaits_events=bool(call and not call.outputs))
        threads = self._threads(dict(sorted(lone.items(), key=lambda each: activities[each[0]][0].started)))
        activities |= self._activities({trace for traces in threads.values() for trace in traces} - activities.keys())
        for (project, name), traces in threads.items():
            yield Group(project, name, traces, [each for trace in traces for each in activities[trace]])

    def forget(self, traces: Collection[TraceKey]) -> None:
        with self._lock:
            for trace in traces:
                self._forget(trace)

    def _threads(self, lone: dict[TraceKey, Links]) -> dict[tuple[str, str], list[TraceKey]]:
        stored = self._store.foreign.links({link for links in lone.values() for link in links.nearest})
        known, new = defaultdict[str, dict[str, str]](dict), set[Link]()
        for each in stored:
            known[each.project][each.link] = each.thread
        for (project, trace_id), links in lone.items():
            thread = links.thread_among(known[project])
            known[project] |= dict.fromkeys(links.gives, thread)
            new |= {Link(project, link, thread, trace_id) for link in (thread, *links.gives)}
        self._store.foreign.add_links(new - stored)
        threads: dict[tuple[str, str], list[TraceKey]] = {(each.project, each.thread): [] for each in new}
        for each in sorted(self._store.foreign.links({name for _, name in threads})):
            if each.link == each.thread and (each.project, each.thread) in threads:
                threads[each.project, each.thread].append(TraceKey(each.project, each.trace_id))
        return threads

    def _activities(self, wanted: Collection[TraceKey]) -> dict[TraceKey, list[Activity]]:
        with self._lock:
            # Kept from before they are read, so that no span falls between the reading and the keeping.
            missing = {key for key in wanted if key not in self._kept}
            traces = {key: self._kept.pop(key, Trace()) for key in wanted}
            self._kept |= traces
        try:
            rows = list(self._store.foreign.spans(missing))
        except Exception:
            with self._lock:
                for key in missing:
                    self._forget(key)
            raise
        with self._lock:
            rows += [row for key in wanted for row in self._taken(key)]
            for row in rows:
                key = TraceKey(row.project, row.trace_id)
                size = traces[key].size
                traces[key].add(row)
                self._size += (traces[key].size - size) * (key in self._kept)
        return {key: _read(key, trace) for key, trace in traces.items()}

    def _make_room(self) -> None:
        with self._lock:
            while self._size > _CHARACTERS_KEPT and self._kept:
                self._forget(next(iter(self._kept)))

    def _forget(self, key: TraceKey) -> None:
        self._size = max(self._size - self._kept.pop(key, Trace()).size, 0)
        self._taken(key)

    def _taken(self, key: TraceKey) -> list[SpanRow]:
        rows = self._arrived.pop(key, [])
        self._waiting -= sum(len(row.attributes) for row in rows)
        return rows


def _read(key: TraceKey, trace: Trace) -> list[Activity]:
    try:
        return trace.activities()
    except Exception:  # which mustn't hold up every other trace
        logging.getLogger("beliefscope").exception("Trace %s could not be read.", key.trace_id)
        return []
