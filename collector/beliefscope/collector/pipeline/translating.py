"""The stage that turns other instrumentations' spans into runs, which are stored as spans of Beliefscope's format."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Final

from beliefscope.collector.foreign import MARKERS, Links
from beliefscope.collector.ingest.writer import Writer
from beliefscope.collector.pipeline.backlog import Item
from beliefscope.collector.pipeline.live import Live
from beliefscope.collector.pipeline.news import Key, News, Urgency
from beliefscope.collector.pipeline.passes import BYTES_A_READ, Pass, within_one_read
from beliefscope.collector.pipeline.process.job import Lane
from beliefscope.collector.pipeline.process.jobs import FindLinks, Translate, Translated
from beliefscope.collector.pipeline.recent import Lack, is_behind, read_lacking
from beliefscope.collector.pipeline.residents import Resident
from beliefscope.collector.pipeline.work_queue import Moved, WorkQueue
from beliefscope.collector.store import SpanRow, Store, StoredSpan
from beliefscope.collector.store.rows import LATENESS, Extent, Link, TraceKey, origin_of

# Raise it to have all stored foreign spans translated again.
VERSION: Final = 2

# By then the spans and log records that were still in their senders' batches have come.
_SECONDS_TO_SETTLE = 15
_CALLS_A_PASS = 500


@dataclass(eq=False)
class _LiveTrace(Resident):
    """Or a thread. What it has published holds only for the `term` of the lease in which it began."""

    term: int = 0


@dataclass(eq=False)
class _Translation(Pass):
    traces: list[TraceKey] = field(default_factory=list)
    extents: dict[TraceKey, Extent] = field(default_factory=dict)
    lacks: list[Lack[SpanRow]] = field(default_factory=list)
    is_settled: bool = False

    @property
    def name(self) -> TraceKey:
        return TraceKey(self.item.key.project, self.item.key.name)

    @property
    def through(self) -> dict[TraceKey, int]:
        return {trace: extent.received_at for trace, extent in self.extents.items()}


class Translating:
    def __init__(self, store: Store, queue: WorkQueue, live: Live, writer: Writer) -> None:
        self._store, self._foreign, self._queue, self._live, self._writer = store, store.foreign, queue, live, writer
        self._started, self._begun = time.time_ns(), 0

    def left_undone(self) -> list[tuple[News, int]]:
        """Return the news of each trace that isn't done, with the time of its last span."""
        now, through = time.time_ns(), self._progress()
        traces, found = self._foreign.untranslated(VERSION, through, MARKERS), []
        for each in traces:
            key = Key(each.project, "calls", "") if each.is_lone else Key(each.project, "trace", each.trace_id)
            urgency = Urgency.LIVE if each.last > self._begun else Urgency.STORED
            found.append((News(key, urgency, {each.trace_id: each.size} if each.is_lone else {}, each.size), each.last))
        if (reached := min([now - LATENESS, *(each.first - 1 for each in traces)])) > through:
            self._foreign.note_progress(VERSION, self._begun, reached)
        return found

    def begin(self, items: list[Item]) -> list[_Translation]:
        if not self._begun:
            self._progress()
        passes = self._with_traces(items)
        stored = self._foreign.extents({trace for each in passes for trace in each.traces})
        for each in passes:
            each.extents = {trace: stored[trace] for trace in each.traces if trace in stored}
            self._find_lacks(each)
        unread = [[TraceKey(*e.key) for e in each.lacks if e.spans is None and not e.seen.arrivals] for each in passes]
        sizes = self._foreign.sizes({trace for own in unread for trace in own})
        weighed = [(each, sum(sizes.get(trace, 0) for trace in own)) for each, own in zip(passes, unread, strict=True)]
        fitting = within_one_read(self._live.backlog, weighed)
        read_lacking([lack for each in fitting for lack in each.lacks], self._read)
        published = self._published([e.name for e in fitting if e.residents and not e.residents[0].is_begun])
        for each in fitting:
            self._send(each, published[each.name])
            each.lacks = []
        return passes

    def finish(self, passes: list[_Translation]) -> None:
        for each in passes:
            each.error = None if self._queue.may_store(each.item.key) else Moved()
        passes = [each for each in passes if not each.error]
        translations = [each for each in passes if each.residents and each.futures]
        try:
            self._writer.write([row for each in translations for row in each.futures[0].result().rows]).result()
        except Exception:
            for each in translations:  # which count their rows as published
                self._live.residents.drop(each.residents[0])
            raise
        done = dict[TraceKey, int]()
        for each in translations:
            done |= each.through if self._is_done(each, each.futures[0].result()) else {}
        self._foreign.note_translated(VERSION, done)
        for each in (each for each in passes if each.item.key.kind == "calls"):
            self._sort_into_threads(each)

    def give_up(self, failed: _Translation) -> None:
        """Until another span of it comes."""
        self._foreign.note_translated(VERSION, failed.through)

    def _progress(self) -> int:
        """Learn when this version began to translate, and return the time up to which every span is done."""
        if (progress := self._foreign.progress(VERSION)) is None:
            self._foreign.note_progress(VERSION, *(progress := (self._started, 0)))
        self._begun = progress[0]
        return progress[1]

    def _with_traces(self, items: list[Item]) -> list[_Translation]:
        threads = defaultdict[tuple[str, str], list[str]](list)
        for link in sorted(self._foreign.links({item.key.name for item in items if item.key.kind == "thread"})):
            threads[link.project, link.link] += [link.trace_id] * (link.link == link.thread)
        passes = []
        for item in items:
            project, kind, name = item.key
            names = (
                _first_calls(item.news) if kind == "calls" else threads[project, name] if kind == "thread" else [name]
            )
            passes.append(_Translation(item, traces=[TraceKey(project, each) for each in names]))
        return passes

    def _find_lacks(self, each: _Translation) -> None:
        key, residents, recent, seen = each.item.key, self._live.residents, self._live.recent, dict[str, Extent]()
        if key.kind != "calls" and each.extents:
            resident, term = residents.get(_LiveTrace, key.project, key), self._queue.term(key)
            if resident.is_begun and (resident.term != term or resident.seen.keys() - {e[1] for e in each.extents}):
                residents.drop(resident)
                resident = residents.get(_LiveTrace, key.project, key)
            resident.term, seen, each.residents = term, resident.seen, [resident]
        for trace, stored in each.extents.items():
            if is_behind(had := seen.get(trace.trace_id, Extent()), stored):
                each.lacks.append(lack := Lack[SpanRow](trace, had, stored))
                spans = recent.since(trace, had.received_at)
                # Their number alone isn't proof, since a merge takes a span that was sent twice out of the count.
                if recent.has_all(trace, had.received_at) or (recent.is_alone and not had.arrivals):
                    lack.offer(spans)

    def _read(self, traces: set[tuple[str, str]], after: int) -> Iterator[tuple[tuple[str, str], SpanRow, int]]:
        for row, received_at in self._foreign.spans([TraceKey(*each) for each in traces], after):
            yield (row.project, row.trace_id), row, received_at

    def _published(self, names: list[TraceKey]) -> Mapping[TraceKey, list[StoredSpan]]:
        found = defaultdict[TraceKey, list[StoredSpan]](list)
        for span in self._store.spans(self._foreign.published(names)):
            found[TraceKey(span.project, origin_of(span.run_id) or "")].append(span)
        return found

    def _send(self, each: _Translation, published: list[StoredSpan]) -> None:
        (project, kind, name), lane = each.item.key, Lane(each.item.key.project, each.item.news.urgency)
        if kind == "calls":
            traces = {lack.key[1]: lack.spans or [] for lack in each.lacks}
            each.futures = [self._live.pool.submit(lane, FindLinks(project, traces))]
        for resident in each.residents:
            last, rows = max(each.through.values()), [row for lack in each.lacks for row in lack.spans or ()]
            each.is_settled = time.time_ns() - last >= _SECONDS_TO_SETTLE * 10**9
            with resident.lock:
                before = None if resident.is_begun else published
                # What was stored before this translation existed is history, and pages nobody.
                job = Translate(project, name, kind == "thread", before, rows, each.is_settled, last < self._begun)
                each.futures = [resident.process.submit(resident.slot, lane, job)]
                resident.note_sent({lack.key[1]: lack.stored for lack in each.lacks})

    def _is_done(self, each: _Translation, result: Translated) -> bool:
        """Say whether it needs no other pass unless a span comes, and see to that pass if it does."""
        news, resident = each.item.news, each.residents[0]
        if result.size:
            self._live.residents.keep(resident, result.size, not result.is_over and news.urgency is not Urgency.STORED)
        else:
            self._live.residents.drop(resident, is_freed=True)
        if result.is_lone:
            calls = Key(news.key.project, "calls", "")
            self._queue.add([News(calls, news.urgency, {news.key.name: news.size}, news.size, since=news.since)])
        elif not (result.is_over or each.is_settled):
            self._live.backlog.later(News(news.key, news.urgency), _SECONDS_TO_SETTLE)
        return not result.is_lone and (result.is_over or each.is_settled)

    def _sort_into_threads(self, each: _Translation) -> None:
        news, project = each.item.news, each.item.key.project
        lone: dict[str, tuple[int, Links]] = each.futures[0].result()
        stored = self._foreign.links({link for _, links in lone.values() for link in links.nearest})
        known, new = {link.link: link.thread for link in stored if link.project == project}, set[Link]()
        for trace, (_, links) in sorted(lone.items(), key=lambda call: call[1][0]):
            thread = links.thread_among(known)
            known |= dict.fromkeys(links.gives, thread)
            new |= {Link(project, link, thread, trace) for link in (thread, *links.gives)}
        self._foreign.add_links(new - stored)
        keys = {Key(project, "thread", link.thread) for link in new}
        keys |= {Key(project, "trace", trace.trace_id) for trace in each.extents if trace.trace_id not in lone}
        self._queue.add([News(key, news.urgency, active_at=news.active_at, since=news.since) for key in keys])
        news.size -= sum(news.members.pop(trace.trace_id) for trace in each.traces)
        each.comes_again = bool(news.members)


def _first_calls(news: News) -> list[str]:
    """Return as many as make one read, in the order in which they came."""
    before = accumulate(news.members.values(), initial=0)
    fitting = takewhile(lambda call: call[1] < BYTES_A_READ, zip(news.members, before, strict=False))
    return [name for (name, _), _ in zip(fitting, range(_CALLS_A_PASS), strict=False)]
