"""Runs from spans that were saved in OTLP's JSON form."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator

from beliefscope.collector.ingest.decoding import BadRequest, from_json
from beliefscope.collector.ingest.rows import rows_of
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.store import RunKey, StoredSpan
from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Run


class SavedSpans:
    """A run's spans may be anywhere in the files, so they are kept until all have been read."""

    def __init__(self) -> None:
        self._spans = defaultdict[RunKey, dict[tuple[str, str], StoredSpan]](dict)
        self._count = 0

    def add(self, record: Json) -> None:
        """Raises ValueError with the reason. Where only some spans are at fault, the others are kept."""
        try:
            decoded = from_json(json.dumps(record).encode())
        except BadRequest as error:
            raise ValueError(str(error).replace("The body", "it").rstrip(".")) from None
        for row in rows_of(decoded):
            if row.run_id:
                self._count += 1
                fields = {name: getattr(row, name) for name in StoredSpan._fields if name != "received_at"}
                span = StoredSpan(received_at=self._count, **fields)
                self._spans[RunKey(row.project, row.run_id)][row.trace_id, row.span_id] = span
        if left_out := decoded.rejections:
            raise ValueError(left_out[0] + (f", and {len(left_out) - 1:,} more spans" if left_out[1:] else ""))

    def runs(self) -> Iterator[tuple[Run, str]]:
        """Each with a fingerprint. Those that share evidence follow each other, in order of starting."""
        found = []
        for spans in self._spans.values():
            run, outcome = assemble(list(spans.values()))
            if run.end:
                run.end.outcome = outcome
            fingerprint = hashlib.sha256(repr(sorted(spans)).encode()).hexdigest()[:32]
            found.append((run.identity.context, min(span.started_at for span in spans.values()), run, fingerprint))
        return ((run, fingerprint) for _, _, run, fingerprint in sorted(found, key=lambda each: each[:2]))
