"""Merges the timelines of related runs, which may still be growing, in order of time."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from beliefscope.schemas.run import Run

# A time, and the id of a run to break a tie.
_Clock: TypeAlias = tuple[int, str]
Happening: TypeAlias = Callable[[], None]
Timeline: TypeAlias = Iterator[tuple[_Clock, Happening]]


class OutOfOrder(Exception):
    """What arrived belongs before something that has been entered, so a new ledger has to take it all again."""


class Timelines:
    def __init__(self) -> None:
        self._clock = 0, ""
        # A heap with each run's next happening and those after it, and the runs that have got more since.
        self._waiting: list[tuple[_Clock, Happening, Timeline]] = []
        self._with_news: dict[str, Run] = {}

    def merged(
        self, runs: Sequence[Run], news_of: Callable[[Run], Timeline], frontiers: Mapping[str, int]
    ) -> Iterator[Happening]:
        """Yield what is new in these runs. What lies at or after another run's frontier waits for a later call."""

        def line_up(run_id: str, timeline: Timeline) -> None:
            if (following := next(timeline, None)) is None and (run := self._with_news.pop(run_id, None)):
                following = next(timeline := news_of(run), None)
            if following:
                heapq.heappush(self._waiting, (*following, timeline))

        self._with_news |= {run.identity.run_id: run for run in runs}
        for run_id in sorted(self._with_news.keys() - {run_id for (_, run_id), *_ in self._waiting}):
            line_up(run_id, iter(()))
        while self._waiting:
            clock, happening, timeline = self._waiting[0]
            if clock < self._clock:
                raise OutOfOrder
            if any(clock[0] >= time for run_id, time in frontiers.items() if run_id != clock[1]):
                return
            heapq.heappop(self._waiting)
            self._clock = clock
            yield happening
            line_up(clock[1], timeline)
