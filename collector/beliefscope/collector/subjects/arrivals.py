"""Dates a run's claims no later than their arrival, since a clock that runs ahead would give them the last word."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from itertools import accumulate

from beliefscope.collector.runs.assemble import ReadSpan
from beliefscope.collector.times import moment, nanoseconds
from beliefscope.schemas.ledger import Claim


class Arrivals:
    def __init__(self, spans: Iterable[ReadSpan]) -> None:
        ordered = sorted(spans, key=lambda span: span.ended_at)
        self._ends = [span.ended_at for span in ordered]
        # For each span, the first arrival of one that ended no earlier.
        self._received = list(accumulate((span.received_at for span in reversed(ordered)), min))[::-1]

    def dated(self, claim: Claim) -> Claim:
        at, said_at = self._by(claim.at), claim.said_at and self._by(claim.said_at)
        return replace(claim, at=at, said_at=said_at, stated_at=claim.at if at < claim.at else None)

    def _by(self, time: datetime) -> datetime:
        first = min(bisect_left(self._ends, nanoseconds(time)), len(self._ends) - 1)
        return min(time, moment(self._received[first]))
