"""Edits an erased subject out of the spans of a run that stays."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter

from beliefscope.collector.erasure.parts import Gone
from beliefscope.collector.erasure.phrases import Scrubber
from beliefscope.collector.formats.otlp import as_span
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.store import SpanRow
from beliefscope.collector.store.rows import as_stored
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.frozen import ERASED, FROZEN_SPAN_ID, frozen_step
from beliefscope.schemas.ledger import recalled_subject
from beliefscope.schemas.run import Frozen, Observation, Run
from beliefscope.schemas.text import parsed, request_preview
from beliefscope.schemas.wire import span_of

# A row, and when it was received.
Received = tuple[SpanRow, int]

_VALUES = (attr.REQUEST, attr.ANSWER, attr.CALL_ARGUMENTS, attr.CALL_RESULT, attr.REPLIES, attr.REASONING)
_RECORDS = (attr.OBSERVATIONS, attr.DIFF, attr.SNAPSHOT, attr.INHERITED, attr.EXPECTATIONS, attr.CONTEXT_EVENTS)
_BY_KEY = (attr.RETRACTIONS, attr.LASTING_RETRACTIONS, attr.PYTHON_TYPES)
_VALUE_FIELDS, _TEXT_FIELDS = ("value", "before", "content", "arguments", "kept"), ("key", "reason", "name")
# The other attributes of these prefixes give the run its shape, and hold nothing that was said.
_OURS = ("beliefscope.", "gen_ai.agent.", "gen_ai.tool.", attr.OPERATION, attr.CONVERSATION, attr.ERROR_TYPE)


def runs_in(rows: Iterable[Received]) -> list[Run]:
    """In order of starting."""
    by_run = defaultdict[str, list[Received]](list)
    for each in sorted(rows, key=lambda each: each[0].started_at):
        by_run[each[0].run_id].append(each)
    return [assemble([as_stored(*each) for each in own])[0] for own in by_run.values()]


def edited(row: SpanRow, scrubber: Scrubber, gone: Gone) -> SpanRow:
    """Equal to the row if it has nothing of the subject's."""
    if row.span_id == FROZEN_SPAN_ID:
        return row
    before = json.loads(row.attributes)
    if before.get(attr.CHILD_RUN_ID) in gone.runs:
        kept = {name: each for name, each in before.items() if name.startswith(_OURS)}
        del kept[attr.CHILD_RUN_ID]
        kept.pop(attr.PYTHON_TYPES, None)
        kept |= {attr.CALL_ARGUMENTS: _dumps(ERASED), attr.CALL_RESULT: _dumps(ERASED), attr.INCOMPLETE: "opaque"}
        return row._replace(attributes=_dumps(kept), status_message=row.status_message and ERASED, details="{}")
    after = {name: _attribute(name, each, scrubber, gone) for name, each in before.items()}
    if after != before:
        request = request_preview(_content(after.get(attr.REQUEST))) if row.role == "start" else ""
        row = row._replace(attributes=_dumps(after), request=request)
    details = _within(row.details, lambda held: _records(held, scrubber, gone, ("attributes",)))
    return row._replace(status_message=scrubber.text(row.status_message), details=details)


def frozen_row(run: Run, frozen: Frozen, rows: Sequence[Received]) -> SpanRow:
    """`rows` are the run's. It takes the place of an earlier one, or else goes into the trace of the latest start."""
    starts = [row for row, _ in sorted(rows, key=itemgetter(1), reverse=True) if row.role == "start"]
    earlier = [row for row, _ in rows if row.span_id == FROZEN_SPAN_ID and not run.identity.imported]
    first = [*earlier, *starts, rows[0][0]][0]
    content = span_of(run.identity, frozen_step(frozen, first.started_at))
    content.attributes[attr.MASKING] = "done"  # it quotes spans as they are served
    return row_of(as_span(content, bytes.fromhex(first.trace_id), bytes.fromhex(FROZEN_SPAN_ID)))


def _attribute(name: str, held: Json, scrubber: Scrubber, gone: Gone) -> Json:
    if name in _VALUES:
        return _within(held, scrubber.value)
    if name in _RECORDS:
        return _within(held, lambda records: _records(records, scrubber, gone))
    if name in _BY_KEY:
        # Only a retraction's reason is text.
        reason = scrubber.value if name == attr.RETRACTIONS else lambda each: each
        return _within(
            held,
            lambda by_key: (
                {scrubber.text(key): reason(by_key[key]) for key in by_key} if isinstance(by_key, dict) else by_key
            ),
        )
    return held if name.startswith(_OURS) and name != attr.STEP_NAME else scrubber.value(held)


def _records(held: Json, scrubber: Scrubber, gone: Gone, values: Sequence[str] = _VALUE_FIELDS) -> Json:
    """Observations, beliefs or events, whose other fields must stay what they are."""
    if isinstance(held, list):
        return [_records(each, scrubber, gone, values) for each in held]
    if not isinstance(held, dict):
        return held
    subject = recalled_subject(Observation(held.get("source", ""), held.get("content"), held.get("arguments")))
    if subject in gone.subjects:
        return {"source": "erased", "content": ERASED}
    if subject:
        return held | {"content": scrubber.value(held["content"])}

    def field(name: str, value: Json) -> Json:
        # The source of a read from memory ends in its key.
        if isinstance(value, str) and (name in _TEXT_FIELDS or (name == "source" and ":" in value)):
            return scrubber.text(value)
        return scrubber.value(value) if name in values else _records(value, scrubber, gone, values)

    return {name: field(name, value) for name, value in held.items()}


def _within(held: Json, edit: Callable[[Json], Json]) -> Json:
    """Edits the value that an attribute holds, and leaves the attribute as it is if that changes nothing."""
    after = edit(before := _content(held))
    return held if after == before else _dumps(after) if isinstance(held, str) else after


def _content(held: Json) -> Json:
    return parsed(held) if isinstance(held, str) else held


def _dumps(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
