"""A large run's timeline, points and measures are stored, so that opening it doesn't wait for analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from beliefscope.collector.engine import is_provisional
from beliefscope.collector.runs.handovers import by_ancestor, drifted_handovers
from beliefscope.collector.runs.reading import Analyzed, Window
from beliefscope.collector.runs.views.timeline import timeline
from beliefscope.collector.store import RunKey, StoredSpan
from beliefscope.collector.store.rows import Outline
from beliefscope.schemas.measures import Measures
from beliefscope.schemas.report import DriftedHandover
from beliefscope.schemas.standing import BeliefPoint
from beliefscope.schemas.views import Timeline


@dataclass(slots=True)
class Course:
    """A run's timeline, and in full the beliefs that were read from its words."""

    timeline: Timeline
    points: Sequence[BeliefPoint]
    drifted_handovers: list[DriftedHandover]


def course_of(result: Analyzed, others: Sequence[Analyzed], window: Window, revision: str) -> Course:
    """`others` are the runs that were analysed with it. Of its hand-overs, it has only those."""
    parents = {head.run_id: head.parent_run_id for head in window.heads}
    drifted = drifted_handovers(((each.run.identity, each.report) for each in others), parents)
    return Course(timeline(result, others, revision), result.points, by_ancestor(drifted)[result.head.run_id])


COURSE, MEASURES = TypeAdapter(Course), TypeAdapter(Measures)

_LONG = 200
_LARGE = 2**18


def outlines_of(
    window: Window, results: Sequence[Analyzed], spans: dict[RunKey, list[StoredSpan]]
) -> Iterator[Outline]:
    sizes = (sum(len(span.attributes) for span in spans.get(head.key, ())) for head in window.heads)
    if all(head.steps < _LONG for head in window.heads) and all(size < _LARGE for size in sizes):
        return
    for each in results:
        if not is_provisional(each.report):
            revision = window.revision(each.report.engine_version)
            course = course_of(each, results, window, revision)
            drawn, measured = COURSE.dump_json(course), MEASURES.dump_json(each.measures)
            yield Outline(*each.head.key, revision, drawn.decode(), measured.decode())
