"""A thread that masks, encodes and sends, so that the agent's thread only appends to a queue."""

import gzip
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from opentelemetry.context import _SUPPRESS_INSTRUMENTATION_KEY, attach, set_value

from beliefscope.schemas.belief import Belief
from beliefscope.schemas.run import Identity
from beliefscope.schemas.wire import SpanContent, span_of
from beliefscope.sdk._guard import explained, guarded, warn_once
from beliefscope.sdk._http import Http, Unreachable
from beliefscope.sdk._masking import Masker
from beliefscope.sdk._scope import UNRECORDED, current, within
from beliefscope.sdk._settings import Settings
from beliefscope.sdk._spans import Envelope, SpanEncoder

MAX_QUEUED_BYTES = 128 * 2**20
MAX_UNSENT_BYTES = 64 * 2**20

_SPAN_SIZE = 600
_BATCH_SPANS = 2048
_BATCH_SIZE = 2 * 2**20
_LINGER = 0.2
_MAX_BACKOFF = 10.0
# The spec says that a 500 is final. Sending twice is harmless here, so it gets a few more tries.
_MAX_SERVER_ERRORS = 5


def hide_from_instrumentation() -> None:
    """For a thread of the SDK's own. An instrumented urllib would otherwise trace its requests."""
    current.set(UNRECORDED)
    attach(set_value(_SUPPRESS_INSTRUMENTATION_KEY, True))


@dataclass(slots=True)
class _Batch:
    body: bytes
    spans: int
    contexts: set[tuple[str, str, str]]
    errors: int = 0


class Exporter:
    """Spans leave in the order in which they came, so counts are enough to tell what has been delivered."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.unreachable = self._ever_reached = False
        self._changed = threading.Condition()
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._queue: deque[Envelope] = deque()
        self._unsent: deque[_Batch] = deque()
        self._queued_bytes = self._unsent_bytes = 0
        self._submitted = self._settled = self._dropped = self._reported = 0
        self._attempts = self._last_refused = 0
        self._retry_at = self._backoff = 0.0
        self._hurry, self._needed_at = False, 0.0
        # By subject, the count of spans up to the last one with a claim, until that is settled.
        self._claims: dict[str, int] = {}
        # Called on the export thread each time that it wakes.
        self.idlers: set[Callable[[], None]] = set()
        self._masker = Masker(settings)
        self._encoder = SpanEncoder()
        self._http: Http | None = None
        # For guards, which read what is not stored yet: what is between the queue and a batch, and tools of their own.
        self._encoding: list[Envelope] = []
        self._masking, self._checking = threading.Lock(), threading.Lock()
        self._guard_encoder: SpanEncoder | None = None
        self.http_within = lru_cache(16)(
            lambda timeout: Http(settings.url, settings.headers, timeout, settings.certificate)
        )

    @property
    def idle(self) -> bool:
        return self._settled == self._submitted

    def submit(self, envelope: Envelope, has_claims: bool = False) -> None:
        with self._changed:
            if accepted := self._queued_bytes < MAX_QUEUED_BYTES:
                self._queue.append(envelope)
                self._queued_bytes += envelope.size + _SPAN_SIZE
                self._submitted += 1
            if has_claims and envelope.identity.subject:
                self._claims[envelope.identity.subject] = self._submitted
            if self._thread is None:
                self.keep_working()
        if not accepted:
            self._drop(1, "they were made faster than they could be sent")
        elif len(self._queue) == _BATCH_SPANS:
            self._wake.set()

    def keep_working(self) -> None:
        """The thread ends when it has been idle for a while."""
        with self._changed:
            self._needed_at = time.monotonic()
            if self._thread is None:
                thread = self._thread = threading.Thread(target=self._work, name="beliefscope", daemon=True)
                try:
                    within(None, thread.start)
                except RuntimeError:  # no thread to be had now; the next span tries again
                    self._thread = None

    def flush(self, timeout: float, *, while_progressing: bool = False) -> bool:
        """Wait for what has been submitted. True if it was all stored, and nothing dropped since the last flush."""
        with self._changed:
            is_settled = self._await(self._submitted, timeout, while_progressing)
            whole, self._reported = self._reported == self._dropped, self._dropped
            return whole and is_settled

    def deliver_claims(self, subject: str, timeout: float) -> bool:
        """Wait only if the subject's claims are among what is unsent."""
        with self._changed:
            return subject not in self._claims or self._await(self._claims[subject], timeout, False)

    def _await(self, target: int, timeout: float, while_progressing: bool) -> bool:
        attempts, deadline = self._attempts, time.monotonic() + timeout
        self._hurry = self._hurry or self._settled < target
        self._wake.set()
        while self._settled < target and self._last_refused <= attempts:
            settled = self._settled
            if not self._changed.wait(max(deadline - time.monotonic(), 0)):
                break
            if while_progressing and self._settled > settled:
                deadline = time.monotonic() + timeout
        return self._settled >= target

    def close(self, patience: float) -> None:
        self.flush(patience, while_progressing=True)
        if lost := self._submitted - self._settled + self._dropped:
            topic = "unreachable" if self.unreachable and not self._ever_reached else "lost"
            warn_once(topic, f"{lost:,} spans were not delivered to {self.settings.url}.")

    def unstored(self, identity: Identity, more: list[Envelope]) -> bytes:
        """A gzipped request with all that the collector may lack of the runs which share evidence with this one."""
        context = identity.context
        with self._changed:
            batches = [batch.body for batch in self._unsent if context in batch.contexts]
            waiting = [*self._encoding, *self._queue]
        envelopes = [each for each in waiting if each.identity is identity or each.identity.context == context] + more
        with self._checking:
            self._guard_encoder = self._guard_encoder or SpanEncoder()
            body = self._guard_encoder.encode((each, self._content(each)) for each in envelopes)
        # Requests in protobuf that follow each other are one request.
        return gzip.compress(b"".join([*map(gzip.decompress, batches), body]), 1)

    def as_sent(self, belief: Belief) -> Belief:
        with self._masking:
            return self._masker.belief(belief)

    def _content(self, envelope: Envelope) -> SpanContent:
        with self._masking:
            masked = self._masker.part(envelope.part)
        return span_of(envelope.identity, masked)

    def _work(self) -> None:
        hide_from_instrumentation()
        while True:
            self._wake.wait(_LINGER)
            self._wake.clear()
            for idler in list(self.idlers):
                guarded(idler)()
            with self._changed:
                if not self.idle:
                    self._needed_at = time.monotonic()
                elif time.monotonic() - self._needed_at > 5:
                    self._thread = None
                    return
            self._send()
            while self._queue:
                self._encode_batch()
                self._send()

    def _encode_batch(self) -> None:
        taken = self._encoding
        try:
            spans = list(self._next_spans(taken))
            batch = _Batch(
                gzip.compress(self._encoder.encode(spans), 1), len(taken), {each.identity.context for each in taken}
            )
        except Exception as error:
            self._drop(len(taken), f"they could not be encoded ({explained(error)})")
            self._settle(len(taken))
            self._encoding = []
            return
        with self._changed:
            self._unsent.append(batch)
            self._encoding = []
        self._unsent_bytes += len(batch.body)
        while self._unsent_bytes > MAX_UNSENT_BYTES:
            self._drop(self._unsent[0].spans, "the collector was away for too long")
            self._finish_batch()

    def _next_spans(self, taken: list[Envelope]) -> Iterator[tuple[Envelope, SpanContent]]:
        size = 0
        while self._queue and len(taken) < _BATCH_SPANS and size < _BATCH_SIZE:
            with self._changed:
                envelope = self._queue.popleft()
                self._queued_bytes -= envelope.size + _SPAN_SIZE
                taken.append(envelope)
            try:
                content = self._content(envelope)
            except Exception as error:
                self._drop(1, f"they could not be encoded ({explained(error)})")
                continue
            size += sum(len(value) for value in content.attributes.values() if isinstance(value, str))
            yield envelope, content

    def _send(self) -> None:
        while self._unsent and (self._hurry or time.monotonic() >= self._retry_at):
            with self._changed:
                self._hurry = False
                self._attempts += 1
            wait = self._attempt(self._unsent[0])
            if wait is None:
                self._backoff = self._retry_at = 0.0
                self._finish_batch()
            else:
                self._backoff = min(max(self._backoff * 2, _LINGER), _MAX_BACKOFF)
                self._retry_at = time.monotonic() + max(self._backoff, min(wait, 60))

    def _attempt(self, batch: _Batch) -> float | None:
        """None if the batch is done with, else the least time to wait before it is tried again."""
        settings, url = self.settings, self.settings.url
        try:
            self._http = self._http or Http(url, settings.headers, settings.timeout, settings.certificate)
            answer = self._http.post_spans(url, batch.body)
        except Exception as error:
            reason = error if isinstance(error, Unreachable) else explained(error)
            warn_once(
                "unreachable",
                f"no collector answers at {url} ({reason}). The agent is not affected, and its spans wait in "
                "memory. Start one with `beliefscope serve`, or set BELIEFSCOPE_DISABLED=1.",
            )
            with self._changed:
                self.unreachable, self._last_refused = True, self._attempts
                self._changed.notify_all()
            return 0.0
        self.unreachable, self._ever_reached = False, True
        batch.errors += answer.status == 500
        if answer.retryable and batch.errors < _MAX_SERVER_ERRORS:
            return answer.retry_after or 0.0
        if not answer.ok:
            self._drop(batch.spans, f"{url} answered {answer.status}")
        elif (rejection := answer.rejection())[0]:
            self._drop(rejection[0], f"the collector rejected them: {rejection[1]}")
        return None

    def _finish_batch(self) -> None:
        with self._changed:
            batch = self._unsent.popleft()
        self._unsent_bytes -= len(batch.body)
        self._settle(batch.spans)

    def _settle(self, spans: int) -> None:
        with self._changed:
            self._settled += spans
            self._claims = {subject: count for subject, count in self._claims.items() if count > self._settled}
            self._changed.notify_all()

    def _drop(self, spans: int, reason: str) -> None:
        with self._changed:
            self._dropped += spans
        warn_once(f"dropped {reason[:30]}", f"spans were dropped because {reason}.")
