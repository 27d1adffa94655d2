"""Counts the spans that are dropped, by run, until the collector can be told."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from beliefscope.schemas.dropped import because, notice_of
from beliefscope.schemas.run import Dropped, End, Identity, Step
from beliefscope.sdk._guard import warn_once
from beliefscope.sdk._spans import Envelope, new_id

_MAX_RUNS = 50_000


@dataclass(slots=True)
class Tally:
    """Some spans of one run, and what the collector must hear if they are dropped. It holds none of their content."""

    identity: Identity
    trace: int
    run_started: int
    spans: int = 0
    steps: list[int] = field(default_factory=list)
    end: End | None = None

    def add(self, other: "Tally") -> None:
        self.spans += other.spans
        self.steps += other.steps
        self.end = self.end or other.end


def tally_of(envelopes: list[Envelope]) -> Tally:
    """They are of one run."""
    first = envelopes[0]
    tally = Tally(first.identity, first.trace, first.run_started, len(envelopes))
    tally.steps = [each.part.number for each in envelopes if each.replaces and isinstance(each.part, Step)]
    if isinstance(end := envelopes[-1].part, End):
        # It begins earlier than the real one, which therefore counts if it did arrive after all.
        tally.end = End(end.started - 1, end.ended, end.status, end.steps, outcome=end.outcome)
    return tally


class Losses:
    def __init__(self) -> None:
        self.total = 0
        self._lock = threading.RLock()
        self._untold: dict[tuple[str, str], Tally] = {}

    def __bool__(self) -> bool:
        return bool(self._untold)

    def count(self, tallies: Iterable[Tally], reason: str, detail: str = "", of_no_run: int = 0) -> None:
        with self._lock:
            self.total += of_no_run
            for tally in tallies:
                self.total += tally.spans
                if held := self._untold.get(key := (tally.identity.run_id, reason)):
                    held.add(tally)
                elif len(self._untold) < _MAX_RUNS:
                    self._untold[key] = replace(tally, steps=list(tally.steps))
        warn_once(f"dropped {reason}", f"spans were dropped because {because(reason)}{detail and f' ({detail})'}.")

    def take(self) -> Iterator[list[Envelope]]:
        """For each run, a notice, and an end without its answer if the end was dropped."""
        with self._lock:
            untold, self._untold = self._untold, {}
        for (_, reason), tally in untold.items():
            dropped = Dropped(f"{new_id():016x}", tally.spans, reason, tuple(tally.steps))
            parts = (notice_of(dropped, tally.run_started), tally.end)
            yield [Envelope(tally.identity, part, tally.trace, new_id(), None) for part in parts if part]
