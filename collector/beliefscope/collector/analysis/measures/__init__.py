"""The measures of belief quality. Like the drift engine, it does no I/O. docs/measures.md defines them."""

from collections.abc import Sequence

from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.collector.analysis.measures.failure import diagnosis, has_failed
from beliefscope.collector.analysis.measures.gain import information_gain
from beliefscope.collector.analysis.measures.recall import key_fact_recall
from beliefscope.collector.analysis.measures.rollbacks import rollbacks
from beliefscope.schemas.measures import Measures
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Outcome, Run

# Raise it with every change of a measure, a digest or a run's details: stored ones of another version are made again.
MEASURES_VERSION = 5


def measure(run: Run, changes: Sequence[BeliefChange], report: Report, outcome: Outcome | None) -> Measures:
    """Those that one run is enough for. Consistency takes other runs, and agreement takes people."""
    failed = has_failed(run, outcome)
    recall = key_fact_recall(run, changes)
    return Measures(
        key_fact_recall=recall,
        rollbacks=rollbacks(run, changes, report, failed),
        information_gain=information_gain(run, changes),
        failure=diagnosis(run, changes, report, outcome, recall) if failed else None,
    )
