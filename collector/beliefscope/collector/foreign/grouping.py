"""For spans that are all at hand, as in files."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from beliefscope.collector.foreign.activity import Activity
from beliefscope.collector.foreign.reading import Trace
from beliefscope.collector.foreign.runs import runs_from
from beliefscope.collector.foreign.threads import Links, links_of, lone_call
from beliefscope.collector.store import SpanRow
from beliefscope.schemas.run import Run

# Whether a run of the SDK's, by its id, counts in place of the spans whose content it has.
Counts = Callable[[str], bool]


def thread_links(trace: Sequence[SpanRow], counts: Counts = bool) -> Links | None:
    """What ties a trace to others, if it is one model call of a loop."""
    call = lone_call(_activities(trace, counts))
    return links if call and (links := links_of(call)).thread else None


def runs_of(name: str, rows: Sequence[SpanRow], counts: Counts = bool) -> list[Run]:
    """Of all the spans of one trace or thread."""
    return runs_from(rows[0].project, name, _activities(rows, counts), is_settled=True)


def _activities(rows: Sequence[SpanRow], counts: Counts) -> list[Activity]:
    trace = Trace()
    for row in rows:
        trace.add(row)
    found = trace.activities()
    return [each if not each.recorded_in or counts(each.recorded_in) else _unmarked(each) for each in found]


def _unmarked(activity: Activity) -> Activity:
    return replace(activity, recorded_in=None)
