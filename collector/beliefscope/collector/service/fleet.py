"""One process's part in a fleet: it leads while it has that lease, and it asks and answers the others."""

import logging
import queue
import random
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from pydantic import TypeAdapter

from beliefscope.collector.alerts.findings import RunFindings
from beliefscope.collector.errors import Refusal, StoreUnavailable
from beliefscope.collector.pipeline import AnalysisFailed, Heard, Moved, wait_for
from beliefscope.collector.pipeline.fleet import LEADER, NEWS, FleetQueue, Member, QueueUnavailable, Request
from beliefscope.collector.repeating import Repeating, Threads
from beliefscope.collector.runs.judging import setup_text
from beliefscope.collector.service.leader import Leader
from beliefscope.collector.service.parts import Parts
from beliefscope.collector.service.peers import Peers
from beliefscope.schemas.judging import Holdup

_SECONDS_TO_SYNC, _SECONDS_FOR_VITALS = 60.0, 1.0
# Most of them wait for an analysis process.
_ANSWERS_AT_ONCE = 256
# These wait for the pipeline, which waits for the other kinds, so they mustn't take all the threads.
_WAITING_KINDS = "guard", "catch_up"
_FINDINGS, _HEARD = TypeAdapter(Sequence[RunFindings]), TypeAdapter(Sequence[Heard])
_SYNC = TypeAdapter(tuple[str, list[str]])
_JUDGE = TypeAdapter(tuple[int, int, int, Holdup | None, str | None])

_logger = logging.getLogger("beliefscope")


class Fleet:
    def __init__(self, parts: Parts, work_queue: FleetQueue, peers: Peers) -> None:
        self._parts, self._queue, self._leases, self._peers = parts, work_queue, work_queue.leases, peers
        self._leader: Leader | None = None
        self._term, self._spell = 0, 1
        self._answerers = [ThreadPoolExecutor(_ANSWERS_AT_ONCE, "beliefscope-answer") for _ in range(2)]
        self._threads = Threads(
            Repeating("answering of other processes", self._take_request, 0),
            Repeating("change of leader", self._follow_lease, 0.1),
            Repeating("return to the fleet", self._forget_after_absence, 0.1),
        )
        # The first passes may come before the first leader. Later it is the leader's judge that counts.
        if self._leases.own.is_worker and not peers.has_workers():
            parts.store.judgements.set_up(setup_text(parts.settings.judge, parts.settings.judge_wait))

    @property
    def leader(self) -> Leader | None:
        leader = self._leader
        return leader if self._holds(self._term) else None

    @property
    def partitions(self) -> int:
        return len(self._leases.view.terms.keys() - {LEADER})

    def start(self) -> None:
        with suppress(StoreUnavailable):  # so that a fleet's first worker leads by its first request
            self._follow_lease()
        self._threads.start()

    def stop(self) -> None:
        self._threads.stop()
        self._step_down()

    def next_hops(self) -> list[Member]:
        """Return where a request goes that this process can't answer: to the leader, or from ingest to any worker."""
        view, own = self._leases.view, self._leases.own
        if not own.is_worker:
            return random.sample(list(view.workers.values()), len(view.workers))
        return [leader] if (leader := view.holders.get(LEADER)) and leader != own else []

    def is_there(self, worker: Member) -> bool:
        return worker.id in self._leases.view.workers

    def concerns(self) -> Iterator[str]:
        if not (view := self._leases.view).until:
            yield "The queue doesn't answer. Spans are stored, and are analysed when it is back."
            return
        if view.workers and LEADER not in view.holders:
            yield "No worker has the lead, so alerts wait. That lasts a few seconds after the queue has been emptied."
        for each in self._peers.others():
            if each.role != "all" and each.id not in view.members:
                yield f"The {each.role} process on {each.host} has just ended, can't reach this queue, or has another."

    def leaders_judge(self) -> tuple[int, int, int, Holdup | None, str | None] | None:
        """Return its waiting runs, cap, spent tokens, holdup and trouble, unless there is none or no answer."""
        with suppress(StoreUnavailable):
            if said := self._queue.ask(LEADER, "judge", b"", _SECONDS_FOR_VITALS):
                return _JUDGE.validate_json(said)
        return None

    def before_verdicts(self, findings: Sequence[RunFindings]) -> None:
        if self.leader:
            self._as_leader(lambda leader: leader.before_verdicts(findings))
        else:
            self._queue.ask(LEADER, "findings", _FINDINGS.dump_json(findings))

    def after_verdicts(self, runs: Sequence[Heard]) -> None:
        if self.leader:
            self._as_leader(lambda leader: leader.after_verdicts(runs))
        else:
            self._queue.ask(LEADER, "heard", _HEARD.dump_json(runs))

    def sync(self, project: str, names: Collection[str]) -> None:
        self._ask_all("sync", _SYNC.dump_json((project, list(names))))

    def reload(self) -> None:
        self._ask_all("reload", b"")

    def _ask_all(self, kind: str, body: bytes) -> None:
        """A process that can't be reached may still write, until it has been silent in the store too."""
        deadline, done = time.monotonic() + _SECONDS_TO_SYNC, {self._leases.own.id}
        while True:
            hosts = {each.id: each.host for each in self._peers.others() if each.role != "all"}
            if LEADER not in (view := self._leases.view).terms:
                raise Moved
            if not (behind := (hosts.keys() | view.members) - done):
                return
            if time.monotonic() > deadline or self._parts.store.sql.stopping.is_set():
                raise StoreUnavailable(f"a process on {hosts.get(min(behind), 'some host')} is up, but doesn't answer")
            for each in behind:
                with suppress(Moved, QueueUnavailable):
                    self._queue.mailbox.ask(each, kind, body, _SECONDS_TO_SYNC, partial(self._is_member, each))
                    done.add(each)
            time.sleep(0.2 * bool(behind - done))

    def _is_member(self, process: str) -> bool:
        return process in self._leases.view.members

    def _holds(self, term: int) -> bool:
        return self._leases.view.terms.get(LEADER) == term

    def _follow_lease(self) -> None:
        if (term := self._leases.view.terms.get(LEADER, 0)) == self._term:
            return
        self._step_down()
        if term:
            # It begins from what is stored, as after a restart.
            leader = Leader(self._parts, self, partial(self._holds, term))
            leader.threads.start()
            self._leader, self._term = leader, term

    def _forget_after_absence(self) -> None:
        """It may have missed an erasure."""
        if (spell := self._leases.view.spell) > self._spell:
            self._parts.sync("", ())
            self._parts.live.recent.clear()
            self._parts.live.residents.forget_all()
            self._spell = spell
            _logger.warning("This process was out of the fleet for longer than a lease, and has joined it again.")

    def _step_down(self) -> None:
        leader, self._leader, self._term = self._leader, None, 0
        if leader:
            leader.threads.stop()

    def _take_request(self) -> None:
        with suppress(queue.Empty):
            request = self._queue.mailbox.requests.get(timeout=0.25)
            answerers = self._answerers[request.kind in _WAITING_KINDS]
            answerers.submit(self._reply, request, time.monotonic() + request.seconds)

    def _reply(self, request: Request, deadline: float) -> None:
        answer: bytes | Exception
        try:
            answer = self._answer(request, deadline) or b""
        except Exception as error:
            if not isinstance(answer := error, StoreUnavailable | AnalysisFailed):
                _logger.exception("A request of another process failed.")
        with suppress(QueueUnavailable):
            self._queue.mailbox.reply(request, answer)

    def _answer(self, request: Request, deadline: float) -> bytes | None:
        parts, body = self._parts, request.body
        match request.kind:
            case "guard":
                return parts.guard.answer(body, lambda: time.monotonic() < deadline)
            case "catch_up":
                wait_for(self._queue.backlog.ask(NEWS.decode(body)))
            case "findings":
                self._as_leader(lambda leader: leader.before_verdicts(_FINDINGS.validate_json(body)))
            case "heard":
                self._as_leader(lambda leader: leader.after_verdicts(_HEARD.validate_json(body)))
            case "judge" if (leader := self.leader) and (judge := leader.judge):
                tokens = judge.budget.tokens_a_day, judge.budget.spent()
                return _JUDGE.dump_json((judge.waiting(), *tokens, judge.holdup, judge.trouble))
            case "sync":
                parts.sync(*_SYNC.validate_json(body))
            case "reload":
                try:
                    parts.engine.reload()
                except Refusal as refusal:
                    _logger.error("%s The old tuning stays in force.", refusal)
        return None

    def _as_leader(self, work: Callable[[Leader], None]) -> None:
        """Raise Moved unless it leads from start to end, since the next leader may not have seen what it wrote."""
        if (leader := self.leader) is None:
            raise Moved
        try:
            work(leader)
        finally:
            if self.leader is not leader:
                raise Moved
