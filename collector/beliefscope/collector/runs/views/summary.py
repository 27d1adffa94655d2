"""A run as a row of the list."""

from collections.abc import Sequence
from typing import cast

from beliefscope.collector.engine import Engine
from beliefscope.collector.runs.reading import status_of
from beliefscope.collector.store import Head, RunFilter, Store, Verdict
from beliefscope.collector.store.rows import Highlights
from beliefscope.collector.times import moment
from beliefscope.schemas.coverage import Unchecked
from beliefscope.schemas.measures import Fault
from beliefscope.schemas.views import FindingBrief, RunSummary


def summaries(store: Store, engine: Engine, heads: Sequence[Head], among: RunFilter) -> list[RunSummary]:
    stored = store.listing.verdicts([head.key for head in heads], among)
    rows = []
    for head in heads:
        verdict, highlights = stored.get(head.key, (None, None))
        rows.append(summary(head, verdict, engine.version(head.project), highlights))
    return rows


def summary(head: Head, verdict: Verdict | None, engine_version: str, more: Highlights | None = None) -> RunSummary:
    current = verdict and verdict.engine_version == engine_version and verdict.covers(head)
    # An outdated verdict may still warn, but never reassure.
    is_judged = verdict and (verdict.drifted is not None or verdict.unchecked)
    shown = verdict if is_judged and verdict and (current or verdict.drifted) else None
    row = RunSummary(
        run_id=head.run_id,
        project=head.project,
        agent=head.agent,
        version=head.version or None,
        subject=head.subject or None,
        conversation=head.conversation or None,
        parent_run_id=head.parent_run_id or None,
        started_at=moment(head.started_at),
        status=status_of(head),
        steps=verdict.steps if verdict and current else max(head.steps, 1),
        request=head.request,
        gap_count=verdict.gap_count if verdict else 0,
        score=shown.score if shown else None,
        drifted=shown.drifted if shown else None,
        kind=shown.kind or None if shown else None,
        summary=shown.summary or None if shown else None,
        unchecked=cast(Unchecked, shown.unchecked) or None if shown else None,
    )
    if more and shown:
        row.matched = (found := more.matched) and FindingBrief(found.id, found.kind, found.step, found.summary)
        row.fault = cast(Fault | None, more.fault or None)
        row.key_fact_recall, row.rollbacks, row.information_gain = more.recall, more.rollbacks, more.gain
        row.withheld = more.withheld
    return row
