"""The agent's thread only appends to a queue. One thread packs and spools what is in it, and another sends."""

import gzip
import math
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache

from opentelemetry.context import _SUPPRESS_INSTRUMENTATION_KEY, attach, set_value

from beliefscope.schemas.run import Identity
from beliefscope.sdk._batch import BATCH_SPANS, context_key, joined
from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._http import Http
from beliefscope.sdk._losses import Losses
from beliefscope.sdk._outbox import Outbox
from beliefscope.sdk._packing import Packer
from beliefscope.sdk._queue import Queue
from beliefscope.sdk._scope import UNRECORDED, current, within
from beliefscope.sdk._sender import Sender
from beliefscope.sdk._settings import Settings
from beliefscope.sdk._spans import Envelope

# In seconds. Batches are made less often while the collector takes none, since each becomes a file.
_LINGER, _LINGER_WHILE_FAILING, _LINGER_WHILE_AWAITED = 0.2, 1.0, 0.05
_SPOOL_AFTER, _ADOPT_EVERY, _IDLE_FOR = 1.0, 5.0, 5.0
# How long before a deadline all goes to the spool, and, at exit, what isn't packed yet is given up.
_SPOOL_BY, _PACK_BY = 0.5, 0.3
# How long the ends of runs don't wait for a collector that was too slow for one.
_SLOW_FOR = 30.0
_STRANDED = (
    "spans that an earlier process recorded under another key, project or endpoint wait in {}. "
    "Call flush() once with those settings to send them."
)


def hide_from_instrumentation() -> None:
    """For a thread of the SDK's own. An instrumented urllib would otherwise trace its requests."""
    current.set(UNRECORDED)
    attach(set_value(_SUPPRESS_INSTRUMENTATION_KEY, True))


def start_hidden(work: Callable[[], object]) -> threading.Thread:
    def hidden() -> None:
        hide_from_instrumentation()
        work()

    within(None, (thread := threading.Thread(target=hidden, name="beliefscope-exit", daemon=True)).start)
    return thread


class Exporter:
    def __init__(self, settings: Settings) -> None:
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._losses = Losses()
        self.packer = Packer(settings, self._losses)
        self._outbox = Outbox(settings, self._changed, self.packer, self._losses)
        self._queue = Queue(self._changed, self.packer, self._losses, self._outbox)
        self._sender = Sender(settings, self._changed, self._outbox)
        self._wake = threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        # Called on the export thread each time that it wakes.
        self.idlers: set[Callable[[], None]] = set()
        # For each caller that waits, the time from which all must go to the spool.
        self._spool_from: list[float] = []
        self._needed_at = self._adopt_at = 0.0
        self._adopted_for: frozenset[str] | None = None
        self._drops_at_flush = self._submitted_at_close = 0
        # The same for one thread or task, so that another's flush doesn't hide a drop from it.
        self._drops_at_own_flush = ContextVar[list[int]]("beliefscope_drops")
        # The last wait that ran out: its seconds, the count of spans that it waited for, and when it ended.
        self._too_slow = 0.0, 0, -math.inf
        self._http_of = lru_cache(16)(lambda used, timeout: Http(used.url, used.headers, timeout, used.certificate))

    @property
    def settings(self) -> Settings:
        return self._sender.settings

    @property
    def idle(self) -> bool:
        with self._changed:
            return self._is_packed(self._queue.submitted) and not self._outbox

    @property
    def has_dropped(self) -> bool:
        """Since the last flush."""
        return self._losses.total > self._drops_at_flush

    @property
    def is_packed_for_exit(self) -> bool:
        return self._queue.pack_until < math.inf and self._queue.packed >= self._queue.submitted

    @property
    def refusal(self) -> str | None:
        return self._sender.refusal

    def http_within(self, timeout: float) -> Http:
        return self._http_of(self.settings, timeout)

    def succeed_by(self, later: Settings) -> None:
        if (later.url, later.project) == (self.settings.url, self.settings.project):
            self._sender.successor = later

    def submit(self, envelope: Envelope, has_claims: bool = False) -> None:
        with self._lock:
            has_room = self._queue.add(envelope, has_claims)
            if len(self._threads) < 2:
                self.keep_working()
        if not has_room:
            self._queue.turn_away(envelope)
        elif len(self._queue.waiting) == BATCH_SPANS:
            self._wake.set()

    def keep_working(self) -> None:
        """The threads end when they have been idle for a while."""
        with self._lock:
            self._needed_at = time.monotonic()
            for name, work in (("beliefscope", self._pack_on), ("beliefscope-send", self._send_on)):
                if name not in self._threads:
                    thread = self._threads[name] = threading.Thread(target=work, name=name, daemon=True)
                    try:
                        within(None, thread.start)
                    except RuntimeError:  # no thread to be had now; the next span tries again
                        del self._threads[name]

    def note_caller(self) -> None:
        """This thread or task begins a run."""
        if not self._drops_at_own_flush.get(None):
            self._drops_at_own_flush.set([self._losses.total])

    def flush(self, timeout: float) -> bool:
        """Wait for what has been submitted or left in the spool. True if all was stored, and nothing newly dropped."""

        def is_stored() -> bool:
            is_adopted = self._adopted_for is not None and agents <= self._adopted_for
            of_others = (each.after is None or each.is_notice for each in self._outbox)
            return is_adopted and self._is_stored(target) and not any(of_others)

        with self._changed:
            target, agents, began = self._queue.submitted, self._queue.agents(), time.monotonic()
            if not target or self._outbox.stranded:
                self._adopted_for = None  # so that the spool is looked at again
            if not (is_whole := self._await(is_stored, timeout)):
                self._note_if_slow(began, timeout, target)
            elif self._outbox.stranded:
                is_whole = False
                warn_once("stranded", _STRANDED.format(self.settings.folder))
            own = self._drops_at_own_flush.get([self._drops_at_flush])
            is_whole &= min(own[0], self._drops_at_flush) == self._losses.total
            own[0] = self._drops_at_flush = self._losses.total
            return is_whole

    def secure(self, timeout: float) -> None:
        """Wait until the process could be frozen or killed with no loss."""
        with self._changed:
            target, now, (waited, waited_for, ended) = self._queue.submitted, time.monotonic(), self._too_slow
            if now < ended + _SLOW_FOR and timeout < 2 * waited and not self._is_stored(waited_for):
                self._await(lambda: self._is_kept(target), timeout, to_spool=True)
            elif not self._await(lambda: self._is_stored(target), timeout):
                self._note_if_slow(now, timeout, target)

    def deliver_claims(self, subject: str, timeout: float) -> bool:
        """Wait only if the subject's claims are among what is unsent."""

        def are_stored() -> bool:
            waiting = (each.after or 0 for each in self._outbox if subject in each.claimed_subjects)
            return self._queue.packed >= last_claim and not any(after < target for after in waiting)

        with self._changed:
            last_claim, target = self._queue.claims.get(subject, 0), self._queue.submitted
            return self._await(are_stored, timeout)

    def begin_closing(self, deadline: float) -> None:
        """Apart from `close`, so that several exporters can share the time."""
        with self._changed:
            self._queue.pack_until = deadline - _PACK_BY
            self._spool_from.append(deadline - _SPOOL_BY)
            self._sender.hurry()
        self._wake.set()

    def close(self, deadline: float) -> None:
        """Delivers what it can, what other processes have left too, and spools the rest. It can still be used."""
        if (target := self._queue.submitted) > self._submitted_at_close:

            def is_over() -> bool:
                is_late = time.monotonic() >= deadline - _SPOOL_BY and self._outbox.can_spool
                return self._is_empty() or (is_late and self._is_kept(target))

            with self._changed:
                is_done = self._await(is_over, deadline - time.monotonic())
            if not is_done and not self._threads:  # Python 3.12 starts no thread while it exits
                self._spool_from.append(0.0)
                self._pack_round()
            self._outbox.leave()
            self._report()
            self._submitted_at_close = target
        self._queue.pack_until = math.inf

    def unstored(self, identity: Identity, more: list[Envelope]) -> bytes:
        """A gzipped request with all that the collector may lack of the runs which share evidence with this one."""
        key = context_key(identity)
        with self._changed:
            batches = [batch for batch in self._outbox if key in batch.contexts]
            envelopes = self._queue.sharing_evidence(identity)
        bodies = [body for batch in batches if (body := self._outbox.body(batch))]
        return joined([*bodies, gzip.compress(self.packer.request(envelopes + more), 1)])

    def _report(self) -> None:
        with self._changed:
            batches = [each for each in self._outbox if not each.is_notice]
            lost = self._queue.submitted - self._queue.packed + self._losses.total
        url, folder = self.settings.url, self.settings.folder
        if lost := lost + sum(each.spans for each in batches if not each.file):
            warn_once("lost", f"{lost:,} spans were not delivered to {url}.")
        # Of a collector that is away, a warning has told already.
        if (kept := sum(each.spans for each in batches if each.file)) and not self._sender.away:
            warn_once("kept", f"{kept:,} spans wait in {folder} for the next process to send them to {url}.")

    def _note_if_slow(self, began: float, timeout: float, target: int) -> None:
        if (now := time.monotonic()) >= began + timeout:
            self._too_slow = timeout, target, now

    def _is_packed(self, target: int) -> bool:
        return self._queue.packed >= target and not self._outbox.has_untold_losses

    def _is_empty(self) -> bool:
        return self._adopted_for is not None and self.idle

    def _is_stored(self, target: int) -> bool:
        own = (each.after for each in self._outbox if each.after is not None)
        return self._is_packed(target) and not any(after < target for after in own)

    def _is_kept(self, target: int) -> bool:
        """Whether the spool has all that it will take."""
        unspooled = (each for each in self._outbox.in_memory() if each.fits and (each.after or 0) < target)
        return not self._outbox.can_spool or (self._is_packed(target) and not any(unspooled))

    def _await(self, is_done: Callable[[], bool], timeout: float, *, to_spool: bool = False) -> bool:
        """Under `changed`. If the collector turns an attempt away, it waits only until the spans are in the spool."""
        if is_done():
            return True
        sender, deadline = self._sender, time.monotonic() + timeout
        attempts, target = sender.attempts, self._queue.submitted
        self._spool_from.append(spool_from := 0.0 if to_spool else deadline - min(_SPOOL_BY, timeout / 2))
        self.keep_working()
        self._wake.set()
        if not to_spool:
            sender.hurry()
        try:
            while not is_done() and self._threads and (left := deadline - time.monotonic()) > 0:
                if sender.last_turned_away > attempts or sender.not_before > deadline:
                    if self._is_kept(target):
                        break
                    self._wake.set()
                self._changed.wait(min(left, _LINGER_WHILE_AWAITED))
        finally:
            self._spool_from.remove(spool_from)
        return is_done()

    def _send_on(self) -> None:
        hide_from_instrumentation()
        while True:
            with self._changed:
                if threading.current_thread() not in self._threads.values():
                    return
                if (wait := self._sender.due_in() if self._outbox else _IDLE_FOR) > 0:
                    self._changed.wait(wait)
                    continue
            self._sender.send_next()

    def _pack_on(self) -> None:
        hide_from_instrumentation()
        packed_at = 0.0
        while True:
            is_called = self._wake.wait(_LINGER_WHILE_AWAITED if self._spool_from else _LINGER)
            self._wake.clear()
            for idler in list(self.idlers):
                guarded(idler)()
            may_linger = self._sender.failing and not (is_called or self._spool_from)
            if not may_linger or time.monotonic() - packed_at >= _LINGER_WHILE_FAILING:
                packed_at = time.monotonic()
                guarded(self._pack_round)()
            if self._is_needless():
                self._outbox.release()
                with self._changed:
                    if self._is_needless():
                        self._threads.clear()
                        self._changed.notify_all()
                        return

    def _is_needless(self) -> bool:
        if not self.idle:
            self._needed_at = time.monotonic()
        return time.monotonic() - self._needed_at > _IDLE_FOR

    def _pack_round(self) -> None:
        target = self._queue.submitted
        self._adopt()
        self._keep()
        while self._queue.packed < target:
            self._queue.pack_some()
            self._keep()
        if len(self._queue.waiting) >= (1 if self._spool_from else BATCH_SPANS):
            self._wake.set()

    def _adopt(self) -> None:
        """Before anything of its own is sent, which may be the next turn of a conversation in the spool."""
        if (agents := self._queue.agents()) != self._adopted_for or time.monotonic() >= self._adopt_at:
            has_all = self._outbox.adopt(agents)
            with self._changed:
                self._adopted_for, self._adopt_at = agents if has_all else None, time.monotonic() + _ADOPT_EVERY
                self._changed.notify_all()

    def _keep(self) -> None:
        is_urgent = self._sender.failing or min(self._spool_from, default=math.inf) <= time.monotonic()
        self._outbox.keep(math.inf if is_urgent else time.time_ns() - _SPOOL_AFTER * 1e9)
