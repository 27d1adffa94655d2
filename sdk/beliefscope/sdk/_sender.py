"""Posts what waits in the outbox, and decides what each answer means for it."""

import threading
import time
from dataclasses import replace

from beliefscope.schemas.text import preview, printable
from beliefscope.sdk._batch import Batch, joined
from beliefscope.sdk._guard import explained, warn_once
from beliefscope.sdk._http import Answer, Http, Unreachable
from beliefscope.sdk._outbox import Outbox
from beliefscope.sdk._settings import Settings
from beliefscope.sdk._spans import new_id

_FIRST_BACKOFF, _MAX_BACKOFF, _MAX_RETRY_AFTER = 0.2, 5.0, 60.0
_TOO_LARGE = 413
# These are about the spans. Any other status may come from a proxy or a wrong setting, and can pass.
_FINAL = frozenset({400, _TOO_LARGE, 415, 422})
_DENIED = frozenset({401, 403})
# These may be about the spans. They are, if they come this often while an empty request is accepted.
_STRIKES = {403: 2, 500: 5}


class Sender:
    def __init__(self, settings: Settings, changed: threading.Condition, outbox: Outbox) -> None:
        self.settings, self._changed, self._outbox = settings, changed, outbox
        # `failing` while the collector takes nothing, and `away` while asking again soon won't help either.
        self.failing = self.away = False
        self.attempts = self.last_turned_away = 0
        # What the collector said, while it refuses the key.
        self.refusal: str | None = None
        # When the collector has asked to be left alone until.
        self.not_before = 0.0
        # Later settings for the same endpoint and project, whose key is used if this one's is refused.
        self.successor: Settings | None = None
        self._retry_at = self._backoff = 0.0
        self._hurried = False
        self._http: Http | None = None
        self._is_key_refused: bool | None = None
        self._agents: set[str] = set()

    def hurry(self) -> None:
        """Under `changed`. The next attempt doesn't wait out the backoff."""
        self._hurried = True
        self._changed.notify_all()

    def due_in(self) -> float:
        return max(self.not_before, 0.0 if self._hurried else self._retry_at) - time.monotonic()

    def send_next(self) -> None:
        with self._changed:
            self._hurried = False
            self.attempts += 1
        try:
            with self._outbox.next_request() as bodies:
                if bodies:
                    self._agents.update(*(batch.agents for batch in bodies))
                    self._settle(bodies, self._post(joined(list(bodies.values()))))
        except Exception as error:
            reason = error if isinstance(error, Unreachable) else explained(error)
            warn_once(
                "unreachable",
                f"no collector answers at {self.settings.url} ({reason}). The agent's spans "
                f"wait {self._where}. Start one with `beliefscope serve`, or set BELIEFSCOPE_DISABLED=1.",
            )
            self.refusal = None
            self._back_off(away=True)

    @property
    def _where(self) -> str:
        return f"in {self.settings.folder}" if self._outbox.can_spool else "in memory"

    def _post(self, body: bytes) -> Answer:
        settings = self.settings
        self._http = self._http or Http(settings.url, settings.headers, settings.timeout, settings.certificate)
        return self._http.store_spans(settings.url, body)

    def _settle(self, bodies: dict[Batch, bytes], answer: Answer) -> None:
        self.refusal = self._answered(answer) if answer.status in _DENIED else None
        if not (answer.ok or answer.status in _FINAL or self._is_their_fault(list(bodies), answer.status)):
            return self._wait_after(answer)
        self.failing = self.away = False
        self._backoff = self._retry_at = 0.0
        if answer.ok:
            self._note_key(is_refused=False)
        rejected, reason = answer.rejection() if answer.ok else (0, "")
        if answer.ok and rejected <= 0:
            for batch in bodies:
                self._outbox.remove(batch)
        elif answer.ok and rejected >= sum(batch.spans for batch in bodies):
            for batch in bodies:
                self._outbox.drop(batch, "refused", _shown(reason))
        elif len(bodies) > 1:
            for batch in bodies:
                batch.alone = True
        else:
            self._narrow_down(*bodies.popitem(), answer, rejected, reason)
        return None

    def _narrow_down(self, batch: Batch, body: bytes, answer: Answer, rejected: int, reason: str) -> None:
        """Halves are sent again until it is clear whose spans are at fault. Storing a span twice is harmless."""
        if answer.ok:
            if (runs := len(self._outbox.tallies(batch))) > 1:
                self._outbox.split(batch, body)
            else:
                self._outbox.drop(batch, "refused", _shown(reason), rejected if runs else None)
        elif batch.spans > 1 if answer.status == _TOO_LARGE else answer.status == 403 and len(batch.agents) > 1:
            self._outbox.split(batch, body)
        else:
            self._outbox.drop(batch, "size" if answer.status == _TOO_LARGE else "refused", self._answered(answer))

    def _is_their_fault(self, batches: list[Batch], status: int) -> bool:
        # A key may be tied to one agent. If there is no other, nothing is held up by waiting for a better key.
        if status not in _STRIKES or (status == 403 and len(self._agents) < 2):
            return False
        for batch in batches:
            batch.strikes += 1
        return batches[0].strikes >= _STRIKES[status] and self._post(joined([])).ok

    def _wait_after(self, answer: Answer) -> None:
        if answer.status in _DENIED:
            self._note_key(is_refused=True)
            if self.successor and self.successor.headers != self.settings.headers:
                self.settings, self._http = replace(self.settings, headers=self.successor.headers), None
                self._outbox.use_key(self.settings)
                self._is_key_refused, self._hurried = None, True
                return None
            warn_once(
                "denied",
                f"{self._answered(answer)}. Spans wait {self._where} until BELIEFSCOPE_API_KEY or "
                "configure(api_key=...) gives a key that may send them.",
            )
        elif not answer.retryable:
            warn_once("misdirected", f"{self._answered(answer)}. Spans wait {self._where}; check the endpoint.")
        return self._back_off(away=not answer.retryable, least=answer.retry_after or 0.0)

    def _note_key(self, is_refused: bool) -> None:
        if is_refused != self._is_key_refused:
            self._is_key_refused = is_refused
            self._outbox.note_refusal(is_refused)

    def _answered(self, answer: Answer) -> str:
        said = _shown(answer.reason()).rstrip(".")
        return f"{self.settings.url} answered {answer.status}{said and f': {said}'}"

    def _back_off(self, away: bool, least: float = 0.0) -> None:
        self._backoff = min(max(self._backoff * 2, _FIRST_BACKOFF), _MAX_BACKOFF)
        with self._changed:
            self._outbox.fall_behind()
            # Spread out, so that a fleet doesn't come back all at once.
            self._retry_at = time.monotonic() + self._backoff * (1 - new_id(1) / 1024)
            self.not_before = time.monotonic() + min(least, _MAX_RETRY_AFTER)
            self.failing, self.away = True, away
            self.last_turned_away = self.attempts if away else self.last_turned_away
            self._changed.notify_all()


def _shown(said: str) -> str:
    return printable(preview(said, 300))
