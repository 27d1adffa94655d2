"""For spans that are all at hand, as in files."""

from collections import defaultdict
from collections.abc import Sequence

from beliefscope.collector.foreign.reading import Trace, activity_of, is_relevant
from beliefscope.collector.foreign.runs import runs_from
from beliefscope.collector.foreign.threads import links_of, lone_call
from beliefscope.collector.store import SpanRow
from beliefscope.schemas.run import Run


def groups_of(row: SpanRow) -> str:
    call = lone_call([activity_of(row)]) if is_relevant(row) and not row.parent_span_id else None
    return (call and links_of(call).thread) or row.trace_id


def runs_of(rows: Sequence[SpanRow]) -> list[Run]:
    """Of all the spans of one group."""
    traces = defaultdict[str, Trace](Trace)
    for row in rows:
        traces[row.trace_id].add(row)
    activities = [each for trace in traces.values() for each in trace.activities()]
    return runs_from(rows[0].project, groups_of(rows[0]), activities, is_settled=True)
