"""A translated run as rows. A live run is translated again and again, so only what has changed is written."""

import hashlib
import logging
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.masking import without_mark
from beliefscope.collector.store import RunKey, SpanRow, Store, StoredSpan
from beliefscope.schemas.frozen import FROZEN_SPAN_ID
from beliefscope.schemas.run import Run

_RUNS_KEPT = 4096

_logger = logging.getLogger("beliefscope")


@dataclass(frozen=True, slots=True)
class _Written:
    trace_id: str = ""
    digests: dict[str, int] = field(default_factory=dict)


class Publisher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._written: OrderedDict[RunKey, _Written] = OrderedDict()

    def changed_rows(self, runs: Sequence[Run]) -> list[SpanRow]:
        """They count as written from now on."""
        by_key = {RunKey(run.identity.project, run.identity.run_id): run for run in runs}
        self._recall(by_key.keys() - self._written.keys())
        changed = []
        for key, run in by_key.items():
            try:
                rows = [row_of(span) for span in spans_of(run, "")]
            except ValueError as error:  # trying again would only hold up every other trace
                _logger.error("Run %r was translated, and can't be stored: %s.", key.run_id, error)
                continue
            before = self._written.pop(key, _Written())
            digests = {row.span_id: _digest(row) for row in rows}
            # A span can't be taken back, but a run that starts again in a new trace replaces the old one.
            if not before.digests or before.digests.keys() - digests.keys():
                before = _Written(hashlib.sha256(f"{key}{before.trace_id}".encode()).hexdigest()[:32])
            new = (row for row in rows if before.digests.get(row.span_id) != digests[row.span_id])
            changed += [row._replace(trace_id=before.trace_id) for row in new]
            self._written[key] = _Written(before.trace_id, digests)
        while len(self._written) > _RUNS_KEPT:
            self._written.popitem(last=False)
        return changed

    def forget(self) -> None:
        """After a write that failed."""
        self._written.clear()

    def _recall(self, runs: set[RunKey]) -> None:
        stored = defaultdict[RunKey, list[StoredSpan]](list)
        for span in self._store.spans(runs):
            if '"beliefscope.role":"outcome"' not in span.attributes and span.span_id != FROZEN_SPAN_ID:
                stored[RunKey(span.project, span.run_id)].append(span)
        for key, spans in stored.items():
            latest = max(spans, key=lambda span: span.received_at).trace_id
            self._written[key] = _Written(
                latest, {each.span_id: _digest(each) for each in spans if each.trace_id == latest}
            )


def _digest(span: SpanRow | StoredSpan) -> int:
    return hash((span.started_at, span.ended_at, span.status_message, without_mark(span.attributes)))
