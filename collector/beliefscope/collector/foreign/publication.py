"""What has been written of a translated run, so that only what has changed is written again."""

import hashlib
from collections.abc import Iterable, Sequence

from beliefscope.collector.foreign.rows import row_of, span_id
from beliefscope.collector.foreign.runs import Draft
from beliefscope.collector.masking import without_mark
from beliefscope.collector.store import RunKey, SpanRow, StoredSpan
from beliefscope.schemas.frozen import FROZEN_SPAN_ID
from beliefscope.schemas.run import Call
from beliefscope.schemas.wire import Part

# The numbers of a run's spans. Each step is followed by its calls.
_END, _START, _FIRST_STEP = 1, 2, 3


class Publication:
    def __init__(self, run: RunKey, stored: Sequence[StoredSpan] = ()) -> None:
        self._run, self._trace_id = run, ""
        self._digests: dict[str, int] = {}
        self._draft: Draft | None = None
        if own := [each for each in stored if _is_translated(each)]:
            self._trace_id = max(own, key=lambda span: span.received_at).trace_id
            self._digests = {each.span_id: _digest(each) for each in own if each.trace_id == self._trace_id}

    def changed_rows(self, draft: Draft) -> list[SpanRow]:
        """They count as written from now on."""
        before, self._draft, steps = self._draft, draft, draft.steps
        changed: Iterable[int] = steps.take_changed()
        if before is None or not _goes_on(before, draft):
            before, changed = None, range(len(steps.parts))
            self._start_again_unless_all_stay(draft)
        parts: list[tuple[int, Part, int]] = []
        if draft.end and not (before and before.end == draft.end):
            parts.append((_END, draft.end, 0))
        if not (before and before.start == draft.start):
            parts.append((_START, draft.start, _END))
        for at in changed:
            part = steps.parts[at]
            parent = _FIRST_STEP + steps.index(steps.all[part.step]) if isinstance(part, Call) else _END
            parts.append((_FIRST_STEP + at, draft.shown(part), parent))
        rows = []
        for number, each, parent in parts:
            row = row_of(draft.identity, each, self._trace_id, number, parent)
            if self._digests.get(row.span_id) != (digest := _digest(row)):
                self._digests[row.span_id] = digest
                rows.append(row)
        return rows

    def _start_again_unless_all_stay(self, draft: Draft) -> None:
        """A span can't be taken back, but a run that starts again in a new trace replaces the old one."""
        numbers = range(_END if draft.end else _START, _FIRST_STEP + len(draft.steps.parts))
        if not self._digests or self._digests.keys() - set(map(span_id, numbers)):
            self._trace_id = hashlib.sha256(f"{self._run}{self._trace_id}".encode()).hexdigest()[:32]
            self._digests = {}


def _goes_on(before: Draft, draft: Draft) -> bool:
    """Whether the spans that `draft.steps` hasn't changed are as they were."""
    was_withheld, is_withheld = (each.start.incomplete == "withheld" for each in (before, draft))
    is_same = before.steps is draft.steps and before.identity == draft.identity and was_withheld == is_withheld
    return is_same and (draft.end is not None or before.end is None)


def _is_translated(span: StoredSpan) -> bool:
    return '"beliefscope.role":"outcome"' not in span.attributes and span.span_id != FROZEN_SPAN_ID


def _digest(span: SpanRow | StoredSpan) -> int:
    return hash((span.started_at, span.ended_at, span.status_message, without_mark(span.attributes)))
