"""Writes a run's report."""

from beliefscope.collector.analysis.coverage import coverage_of
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.schemas.dropped import dropped_note
from beliefscope.schemas.report import CONTENT_OFF, DRIFT_THRESHOLD, REPORT_VERSION, Finding, JudgeReport, Report
from beliefscope.schemas.run import Run, Status

# Raise it with every change of verdicts: stored reports of another version are worked out again.
ENGINE_VERSION = "9"


def report_of(
    ledger: Ledger, run: Run, findings: list[Finding], has_unchecked_handover: bool, judge: JudgeReport | None
) -> Report:
    status: Status = run.end.status if run.end else "running"
    totals = ledger.totals[run.identity.run_id]
    through = run.steps[-1].number if run.steps else None
    score = findings[0].score if findings else 0.0
    is_judged = judge is not None and judge.status == "judged"
    coverage, is_drifted = coverage_of(ledger, run, has_unchecked_handover, is_judged), score >= DRIFT_THRESHOLD
    return Report(
        schema_version=REPORT_VERSION,
        engine_version=ENGINE_VERSION,
        run_id=run.identity.run_id,
        agent=run.identity.agent,
        status=status,
        steps=run.step_count,
        analyzed_through=through,
        gaps=list(totals.gaps),
        score=score,
        drifted=None if through is None or (coverage.unchecked and not is_drifted) else is_drifted,
        findings=findings,
        notes=([dropped_note(run.dropped)] if run.dropped else []) + [CONTENT_OFF] * ("withheld" in totals.incomplete),
        dropped_spans=sum(each.spans for each in run.dropped),
        coverage=coverage,
        judge=judge,
    )
