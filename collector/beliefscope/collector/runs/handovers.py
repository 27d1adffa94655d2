"""A run has drifted if one of its hand-overs has. That is added as a verdict is told, so nothing counts it twice."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from beliefscope.schemas.report import DriftedHandover, Report
from beliefscope.schemas.run import Identity, Run

MAX_LISTED = 100


def handed_by(run: Identity, parents: Mapping[str, str | None]) -> list[str]:
    """The runs that led to this one, nearest first. The outermost is known even while one between is missing."""
    chain: dict[str, None] = {run.run_id: None}
    for parent in (run.parent_run_id, run.root_run_id):
        while parent and parent not in chain:
            chain[parent] = None
            parent = parents.get(parent)
    return list(chain)[1:]


def drifted_handovers(
    judged: Iterable[tuple[Identity, Report]], parents: Mapping[str, str | None]
) -> Iterator[DriftedHandover]:
    for run, report in judged:
        if report.drifted_itself and (chain := handed_by(run, parents)):
            top = report.findings[0]
            yield DriftedHandover(run.run_id, run.agent, chain, top.id, top.kind, top.score, top.summary)


def with_handovers(report: Report, handovers: Iterable[DriftedHandover]) -> Report:
    """The report as it is told. `handovers` are those that this run led to."""
    if not (listed := sorted(handovers, key=lambda each: (-each.score, each.run_id))[:MAX_LISTED]):
        return report
    return replace(
        report, drifted=True, score=report.score if report.drifted else listed[0].score, drifted_handovers=listed
    )


def by_ancestor(handovers: Iterable[DriftedHandover]) -> defaultdict[str, list[DriftedHandover]]:
    found = defaultdict[str, list[DriftedHandover]](list)
    for handover in handovers:
        for run_id in handover.handed_by:
            found[run_id].append(handover)
    return found


def parents_of(runs: Iterable[Run]) -> dict[str, str | None]:
    return {run.identity.run_id: run.identity.parent_run_id for run in runs if run.identity.parent_run_id}


def told_together(runs: Sequence[Run], reports: Sequence[Report]) -> list[Report]:
    """The reports of runs whose hand-overs are all among them."""
    judged = zip((run.identity for run in runs), reports, strict=True)
    below = by_ancestor(drifted_handovers(judged, parents_of(runs)))
    return [with_handovers(report, below[report.run_id]) for report in reports]
