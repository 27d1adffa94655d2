"""For spans that are all at hand, as in files."""

from collections import defaultdict
from collections.abc import Sequence

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.reading import Trace
from beliefscope.collector.foreign.runs import runs_from
from beliefscope.collector.foreign.threads import Links, links_of, lone_call
from beliefscope.collector.store import SpanRow
from beliefscope.schemas.run import Run


def thread_links(trace: Sequence[SpanRow]) -> Links | None:
    """What ties a trace to others, if it is one model call of a loop."""
    call = lone_call(_activities(trace))
    return links if call and (links := links_of(call)).thread else None


def runs_of(name: str, rows: Sequence[SpanRow]) -> list[Run]:
    """Of all the spans of one trace or thread."""
    return runs_from(rows[0].project, name, _activities(rows), is_settled=True)


def _activities(rows: Sequence[SpanRow]) -> list[Activity]:
    traces = defaultdict[str, Trace](Trace)
    for row in rows:
        traces[row.trace_id].add(row)
    return [each for trace in traces.values() for each in trace.activities()]
