"""Holds back the findings on a translated turn while an earlier turn of its conversation waits to be translated.

A backlog is worked from both ends, and a turn that is judged without its past seems to have made things up.
"""

import time
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from math import inf

from beliefscope.collector.foreign import MARKERS
from beliefscope.collector.pipeline.news import Key, News, Urgency
from beliefscope.collector.pipeline.translating import VERSION
from beliefscope.collector.pipeline.work_queue import WorkQueue
from beliefscope.collector.store import Head, Store
from beliefscope.collector.store.rows import origin_of

_PAUSE, _LONGEST_WAIT = 0.3, 60
_RUNS_KNOWN = 10_000


class EarlierTurns:
    """For one thread."""

    def __init__(self, store: Store, queue: WorkQueue) -> None:
        self._foreign, self._queue = store.foreign, queue
        # By the hash of a run's key, so that no name is kept.
        self._held_until: OrderedDict[int, float] = OrderedDict()

    def pauses(self, drifted: Mapping[Head, Collection[Head]]) -> Iterator[tuple[Head, float]]:
        """Take runs with those that they were analysed with. Yield each that must be analysed again, and how soon."""
        now = time.monotonic()
        turns = [head for head in drifted if head.conversation and origin_of(head.run_id)]
        if not (turns := [head for head in turns if self._held_until.get(hash(head.key), inf) > now]):
            return
        after = (self._foreign.progress(VERSION) or (0, 0))[1]
        traces = self._foreign.traces_in({head.conversation for head in turns}, after)
        missing = {head: traces[head.project, head.conversation] - _traces_of(head, drifted[head]) for head in turns}
        waiting = self._foreign.untranslated(VERSION, after, MARKERS, among=set().union(*missing.values()))
        for head in turns:
            own = (each for each in waiting if each.project == head.project and each.trace_id in missing[head])
            # Lone calls are translated in order, and count as done only once their whole thread is.
            if earlier := [each for each in own if each.ended_at <= head.started_at and not each.is_lone]:
                self._held_until.setdefault(hash(head.key), now + _LONGEST_WAIT)
                keys = [Key(each.project, "trace", each.trace_id) for each in earlier]
                self._queue.add([News(key, Urgency.LIVE, active_at=time.time_ns()) for key in keys])
            else:
                self._held_until[hash(head.key)] = now
            if missing[head]:  # or one may have been translated since the analysis began
                yield head, _PAUSE * bool(earlier)
        while len(self._held_until) > _RUNS_KNOWN:
            self._held_until.popitem(last=False)


def _traces_of(head: Head, together: Collection[Head]) -> set[str | None]:
    """Return those that the analysis had all of, and the run's own."""
    return {origin_of(head.run_id), *(each.run_id for each in together if each.ending)}
