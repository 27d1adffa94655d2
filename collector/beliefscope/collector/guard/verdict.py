"""Which findings stand in a pending call's way."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from beliefscope.collector.drift.events import mind_of
from beliefscope.collector.engine import Engine
from beliefscope.collector.guard.recent import MAX_RUNS, RecentSpans, as_stored, context_of
from beliefscope.collector.metrics.changes import changes_of
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.runs.views.steps import held_at
from beliefscope.collector.store import SpanRow, StoredSpan
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, GuardVerdict, Report
from beliefscope.schemas.run import Run


def judge(recent: RecentSpans, engine: Engine, unsent: list[SpanRow], pending: SpanRow, call_id: str) -> GuardVerdict:
    """`unsent` holds the `pending` call's span. None of them is kept."""
    context = context_of(pending)
    own = [row for row in unsent if row.run_id and context_of(row) == context]
    is_new = any(row.role == "start" and not (row.conversation or row.parent_run_id) for row in own)
    runs = _runs([*recent.of(context, is_new), *(as_stored(row, 0) for row in own)])
    judged = [run for at, run in enumerate(runs) if at >= len(runs) - MAX_RUNS or run.identity.run_id == pending.run_id]
    # It doesn't wait for the text models, but uses what they have already answered.
    reports = engine.analyze(judged, whole=len(judged) == len(runs), wait=0)
    run = next(each for each in judged if each.identity.run_id == pending.run_id)
    findings = _in_the_way(run, call_id, zip(judged, reports, strict=True))
    return GuardVerdict(stop=bool(findings), findings=findings, gaps=run.gaps)


def _runs(spans: Sequence[StoredSpan]) -> list[Run]:
    by_run = defaultdict[str, dict[tuple[str, str], StoredSpan]](dict)
    for span in sorted(spans, key=lambda span: (span.started_at, span.ended_at)):
        by_run[span.run_id][span.trace_id, span.span_id] = span
    return [assemble(list(each.values()))[0] for each in by_run.values()]


def _in_the_way(run: Run, call_id: str, judged: Iterable[tuple[Run, Report]]) -> list[Finding]:
    """Those that reach the call, then those about a declared belief that the agent still holds or lacks.

    An earlier call's finding is neither, so an agent that was stopped can go on to do the right thing.
    """
    reaching, standing, held = list[Finding](), list[Finding](), None
    for other, report in judged:
        for finding in (each for each in report.findings if each.score >= DRIFT_THRESHOLD):
            touched = ((each.run_id or report.run_id, each.call_id) for each in finding.contaminated)
            if (run.identity.run_id, call_id) in touched:
                reaching.append(finding)
            elif finding.origin != "derived" and not finding.recovered and mind_of(other) == mind_of(run):
                held = held or {each.key: each.value for each in held_at(changes_of(run), run.step_count)}
                is_held = finding.belief in held and (other is run or held[finding.belief] == finding.after)
                standing += [finding] if is_held or (other is run and finding.kind == "forgotten") else []
    return sorted(reaching, key=lambda each: -each.score) + sorted(standing, key=lambda each: -each.score)
