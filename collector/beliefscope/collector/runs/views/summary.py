"""A run as a row of the list."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from beliefscope.collector.engine import Engine
from beliefscope.collector.runs.windows import status_of
from beliefscope.collector.store import Head, RunFilter, Store, Verdict
from beliefscope.collector.store.rows import Highlights
from beliefscope.collector.times import moment
from beliefscope.schemas.coverage import Unchecked
from beliefscope.schemas.judging import UnjudgedReason
from beliefscope.schemas.measures import Fault
from beliefscope.schemas.report import DriftedHandover, JudgeStatus
from beliefscope.schemas.views import FindingBrief, RunSummary


def summaries(store: Store, engine: Engine, heads: Sequence[Head], among: RunFilter) -> list[RunSummary]:
    stored = store.listing.verdicts([head.key for head in heads], among)
    handed, rows = store.listing.drifted_handovers(stored, 1), []
    for head in heads:
        verdict, highlights = stored.get(head.key, (None, None))
        row = summary(head, verdict, engine.version(head.project), highlights)
        rows.append(with_handover(row, handed[head.key][0], among) if head.key in handed else row)
    return rows


def with_handover(row: RunSummary, drifted: DriftedHandover, among: RunFilter | None = None) -> RunSummary:
    """A weak finding of its own gives way to the hand-over's, unless the filter asks for it."""
    if row.drifted:
        return row
    matched = row.matched if among and among.on_finding() != "1" else None
    told = replace(row, score=drifted.score, drifted=True, kind=drifted.kind, summary=drifted.sentence)
    return replace(told, matched=matched, drifted_handover=drifted.run_id)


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
        row.matched = (found := more.matched) and FindingBrief(
            found.id, found.kind, found.step, found.summary, found.score
        )
        row.fault = cast(Fault | None, more.fault or None)
        row.key_fact_recall, row.rollbacks, row.information_gain = more.recall, more.rollbacks, more.gain
        row.withheld = more.withheld
        row.judge_status = cast(JudgeStatus | None, more.judge_status or None)
        row.judge_reason = cast(UnjudgedReason | None, more.judge_reason or None)
    return row
