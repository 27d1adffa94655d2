"""Brings to a process's parts what the other processes have stored."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, cast

from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import Refusal
from beliefscope.collector.foreign.reading import MARKERS
from beliefscope.collector.runs.analysis import Analysis
from beliefscope.collector.service.owned import Owned
from beliefscope.collector.service.repeating import Repeating
from beliefscope.collector.store import RunKey, Store
from beliefscope.collector.store.erasures import Kind, Mark
from beliefscope.collector.store.judgements import Due
from beliefscope.collector.store.notices import Notice, Recipient
from beliefscope.collector.store.rows import TraceKey
from beliefscope.collector.store.shares import Share
from beliefscope.schemas.run import Identity

_EVERY = 0.25
# For what no alert on a run of the SDK waits for.
_SELDOM = 1.0
_SWEEP_EVERY = 60.0

_Rows = list[Sequence[Any]]

_logger = logging.getLogger("beliefscope")


def following_runs(store: Store, analysis: Analysis, share: Share) -> list[Repeating]:
    feed, swept = store.feeds.runs(share), set[int]()

    def arrived(rows: _Rows) -> None:
        analysis.runs_stored({RunKey(project, run_id): bool(imported) for project, run_id, imported, _ in rows})

    def sweep() -> None:
        """For what the feed has missed. A run that can't be analysed is tried once for each new span."""
        nonlocal swept
        waiting = store.uncovered(share, received_by=time.time_ns() - int(_SWEEP_EVERY * 1e9))
        analysis.pick_up(run for run, arrivals in waiting if hash((run, arrivals)) not in swept)
        swept = set(map(hash, waiting))

    return [Repeating("feed of runs", lambda: feed.follow(arrived), _EVERY), Repeating("sweep", sweep, _SWEEP_EVERY)]


def following_for_the_owner(store: Store, owned: Owned) -> Repeating:
    traces, verdicts = store.feeds.traces(MARKERS), store.feeds.verdicts()

    def grew(rows: _Rows) -> None:
        owned.translator.traces_stored([(TraceKey(project, name), bool(marked)) for project, name, marked in rows])

    def judged(rows: _Rows) -> None:
        owned.alerting.hear(agent for _, _, agent, imported, is_recent, *_ in rows if is_recent and not imported)
        if owned.extractor:
            owned.extractor.runs_grew(
                Identity(run_id=run_id, agent=agent, project=project, imported=imported)
                for project, run_id, agent, imported, *_ in rows
            )
        if owned.judge:
            owned.judge.schedule({RunKey(*row[:2]): Due(*row[-2:]) for row in rows})

    def follow() -> None:
        traces.follow(grew)
        verdicts.follow(judged)

    return Repeating("feed of traces and verdicts", follow, _SELDOM)


class Inbox:
    """Acts on the notices to this process. `sync` is given the token of one, once those before it are dealt with."""

    def __init__(
        self,
        store: Store,
        engine: Engine,
        analysis: Analysis | None,
        share: Share | None,
        owned: Owned | None,
        sync: Callable[[int], object],
    ) -> None:
        self._store, self._engine, self._analysis, self._share = store, engine, analysis, share
        self._owned, self._sync = owned, sync
        self._asked: list[Recipient] = ["owner", "eraser"] if owned else []
        self._asked += ["worker"] if share else []
        self._feed = store.feeds.notices(self._asked if owned else [*self._asked, "all"])
        self._caught_up = False
        self.thread = Repeating("feed of notices", self._follow, _EVERY if owned else 2 * _EVERY)

    def _follow(self) -> None:
        if self._asked and not self._caught_up:
            self._obey(self._store.notices.unanswered(self._asked))
            self._caught_up = True
        self._feed.follow(lambda rows: self._obey([Notice(*row) for row in rows]))

    def _obey(self, notices: list[Notice]) -> None:
        if self._analysis:
            self._analyze(self._analysis, notices)
        for each in notices:
            if each.recipient == "eraser" and self._owned:
                mark = Mark(each.project, cast(Kind, each.kind), each.name)
                self._owned.eraser.queue({mark}, each.project, each.value)
        if tokens := [each.value for each in notices if each.kind == "sync"]:
            self._sync(max(tokens))

    def _analyze(self, analysis: Analysis, notices: list[Notice]) -> None:
        heads = self._store.heads({each.run for each in notices if each.recipient == "worker"})
        in_share = {head.key for head in heads if self._share and self._share.holds(head.context)}
        own = [each for each in notices if each.recipient == "owner" or each.run in in_share]
        # The owner has read its tuning file again, and that may be why.
        if not self._owned and any(each.kind == "redo" for each in notices):
            try:
                self._engine.reload()
            except Refusal as refusal:
                _logger.error("%s The old tuning stays in force.", refusal)
        analysis.reconsider(each.run for each in own if each.kind == "judge")
        analysis.redo(each.run for each in own if each.kind == "redo")
