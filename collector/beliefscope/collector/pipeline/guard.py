"""Tries a pending call against its conversation's live state. Nothing of the call is kept."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Final, NamedTuple

import msgspec
from pydantic import TypeAdapter

from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline.live import Live
from beliefscope.collector.pipeline.loading import LiveConversation, Load, Loader
from beliefscope.collector.pipeline.news import Key, Urgency, key_of
from beliefscope.collector.pipeline.process.job import Lost
from beliefscope.collector.pipeline.process.jobs import Check, Checked, Needs
from beliefscope.collector.pipeline.staging import Staging
from beliefscope.collector.pipeline.work_queue import WorkQueue
from beliefscope.collector.runs.windows import BLOCK, conversations
from beliefscope.collector.store import Head, SpanRow, Store, SubjectKey
from beliefscope.collector.store.rows import as_stored
from beliefscope.schemas.report import GuardVerdict

# A call is judged with at least this many of its conversation's latest runs.
MAX_RUNS: Final = 2 * BLOCK
# Of one project, so that it can't keep another's out.
MAX_WAITING: Final = 64

_TRIES = 6
_OWN = "guard"
# An agent's clock may be this far ahead of the server's.
_CLOCKS_APART = 10 * 10**9
_VERDICT = TypeAdapter(GuardVerdict)


class Busy(Exception):
    """Too many checks of the project are waiting."""


class PendingCall(NamedTuple):
    """`unsent` holds the call's own `span`. `agents` are those that the caller's key is tied to."""

    unsent: list[SpanRow]
    span: SpanRow
    call_id: str
    agents: list[str]
    seconds: float


class Guard:
    def __init__(self, store: Store, engine: Engine, queue: WorkQueue, live: Live, staging: Staging) -> None:
        self._store, self._queue, self._live, self._staging = store, queue, live, staging
        self._loader = Loader(store, engine, staging.ledgers, live)
        self._lock, self._waiting = threading.Lock(), Counter[str]()

    def check(self, call: PendingCall, is_wanted: Callable[[], bool]) -> GuardVerdict | None:
        """Return None if it stops being wanted. In a fleet, the worker that has the conversation answers."""
        key = key_of(call.span)
        with self._lock:
            if self._waiting[key.project] >= MAX_WAITING:
                raise Busy
            self._waiting[key.project] += 1
        try:
            call = call._replace(unsent=[row for row in call.unsent if row.run_id and key_of(row) == key])
            answer = self._queue.ask_holder(key, "guard", partial(msgspec.msgpack.encode, call), call.seconds)
            return _VERDICT.validate_json(answer) if answer else self._check_here(key, call, is_wanted)
        finally:
            with self._lock:
                self._waiting -= Counter([key.project])

    def answer(self, request: bytes, is_wanted: Callable[[], bool]) -> bytes:
        """For another worker's `check`."""
        call = msgspec.msgpack.decode(request, type=PendingCall)
        verdict = self._check_here(key_of(call.span), call, is_wanted)
        return _VERDICT.dump_json(verdict) if verdict else b""

    def _check_here(self, key: Key, call: PendingCall, is_wanted: Callable[[], bool]) -> GuardVerdict | None:
        going, subjects = {row.run_id for row in call.unsent}, {row.subject for row in call.unsent} - {""}
        if call.span.subject:  # for a claim that another agent has only just made
            self._staging.catch_up(SubjectKey(key.project, call.span.subject), but=going)
        unsent = [as_stored(row, 0) for row in call.unsent]
        job = partial(Check, unsent=unsent, run_id=call.span.run_id, call_id=call.call_id, agents=call.agents)
        afresh = self._live.residents.find(LiveConversation, (key, _OWN)) is not None
        for _ in range(_TRIES):
            if not is_wanted():
                return None
            load = self._from_memory(key, call, afresh) or self._from_store(key, going, afresh)
            load.resident.subjects |= subjects
            [future] = self._loader.send([(load, job)], Urgency.ASKED, {})
            result = self._result(load.resident, future, is_wanted)
            if isinstance(result, Checked):
                self._live.residents.keep(load.resident, result.size, is_live=True)
                return result.verdict
            if result:
                subjects, afresh = subjects | result.subjects, afresh or result.afresh
        raise StoreUnavailable("the analysis processes keep ending")

    def _result(
        self, resident: LiveConversation, future: Future[Checked | Needs], is_wanted: Callable[[], bool]
    ) -> Checked | Needs | None:
        while wait([future], 0.05).not_done:
            if not is_wanted():
                resident.process.cancel(future)
                return None
        if error := future.exception():
            self._live.residents.drop(resident)
        return None if isinstance(error, Lost | StoreUnavailable) else future.result()

    def _from_memory(self, key: Key, call: PendingCall, afresh: bool) -> Load | None:
        """It takes no query, but is possible only where every span of the conversation has been seen here."""
        recent, residents = self._live.recent, self._live.residents
        if not recent.is_alone:
            return None
        place, latest = (key, _OWN if afresh else 0), recent.latest
        resident = residents.find(LiveConversation, place)
        if resident and resident.is_begun:
            since = resident.current_at
        elif began := self._start_of_lone_run(key, call):
            resident, since = (
                residents.get(LiveConversation, key.project, place),
                min(began, time.time_ns()) - _CLOCKS_APART,
            )
        else:
            return None
        lacks = self._loader.recent_lacks(key, resident, since if resident.is_begun else 0)
        runs = {*resident.seen, *(each.key[1] for each in lacks), *(row.run_id for row in call.unsent)}
        if len(runs) > MAX_RUNS or not recent.has_all((key.project, key.name), since):
            return None
        return Load(resident, lacks, latest, whole=True, afresh=afresh)

    def _start_of_lone_run(self, key: Key, call: PendingCall) -> int | None:
        """Nothing comes before the start of a run that is on its own, but a conversation may have a past."""
        rows = [*call.unsent, *(row for row, _ in self._live.recent.since((key.project, key.name), 0))]
        starts = (row for row in rows if row.role == "start" and not (row.conversation or row.parent_run_id))
        return min((row.started_at for row in starts), default=None)

    def _from_store(self, key: Key, going: set[str], afresh: bool) -> Load:
        latest = self._live.recent.latest
        [every] = conversations(self._store, [(key.project, key.name)]).values()
        # It moves by a block at a time, since the conversation is read anew when it does.
        first = max(len(every) - MAX_RUNS, 0) // BLOCK * BLOCK
        # The runs that are still open include those that handed over to this one, however long ago they began.
        needed = going | self._near_hijacks(every) if first else going
        heads = [head for head in every[:first] if head.run_id in needed] + every[first:]
        afresh = afresh or len(every) > MAX_RUNS
        resident = self._loader.resident(key, _OWN if afresh else 0, heads)
        return Load(resident, self._loader.lacks(key, resident, heads), -1 if first else latest, not first, afresh)

    def _near_hijacks(self, heads: list[Head]) -> set[str]:
        """Return the runs with such a finding, however old, and the nearest before them, where the order may lie."""
        hijacked = self._store.with_finding([head.key for head in heads], "hijacked")
        distances, distance = {}, MAX_RUNS
        for head in reversed(heads):
            distance = 0 if head.key in hijacked else distance + 1
            if distance < MAX_RUNS:
                distances[head] = distance
        nearest = sorted(distances, key=distances.__getitem__)[:MAX_RUNS]
        return {run_id for head in nearest for run_id in (head.run_id, head.parent_run_id) if run_id}
