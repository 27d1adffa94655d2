"""Judges a pending call on what is stored and what came with it."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from beliefscope.collector.engine import Engine
from beliefscope.collector.guard.objections import forget_stopped_calls, objections
from beliefscope.collector.guard.recent import MAX_RUNS, RecentSpans, as_stored, context_of
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.runs.reading import Remembering
from beliefscope.collector.store import SpanRow, StoredSpan
from beliefscope.schemas.report import Finding, GuardVerdict


def judge(
    recent: RecentSpans,
    engine: Engine,
    subjects: Remembering,
    unsent: list[SpanRow],
    pending: SpanRow,
    call_id: str,
    agents: Collection[str] = (),
) -> GuardVerdict:
    """`unsent` holds the `pending` call's span. None of them is kept. `agents` are those that the key is tied to."""
    context = context_of(pending)
    own = [row for row in unsent if row.run_id and context_of(row) == context]
    is_new = any(row.role == "start" and not (row.conversation or row.parent_run_id) for row in own)
    # The runs that are still open, among them those that handed over to this one, however long ago they began.
    needed = {row.run_id for row in own}
    spans = _by_run([*recent.of(context, is_new, needed), *(as_stored(row, 0) for row in own)])
    latest = list(spans)[-MAX_RUNS:]
    judged = [assemble(list(spans[run_id].values()))[0] for run_id in spans if run_id in needed or run_id in latest]
    for run in judged:
        forget_stopped_calls(run)
    subjects.revision(pending.project, pending.subject)  # for a claim that another agent has only just made
    # It doesn't wait for the text models, but uses what they have already answered.
    reports = engine.analyze(judged, whole=len(judged) == len(spans), wait=0, memories=subjects.memories(judged))
    run = next(each for each in judged if each.identity.run_id == pending.run_id)
    findings = objections(judged, reports, run, call_id, needed)
    # Any key can name another agent's conversation, or say that its run handed over.
    if agents and any(each.identity.agent not in agents for each in judged):
        findings = [_withheld(each) for each in findings]
    return GuardVerdict(stop=bool(findings), findings=findings, gaps=run.gaps)


def _withheld(finding: Finding) -> Finding:
    """It still stops the call."""
    said = f"The finding is {finding.kind}. The dashboard says more, since this key isn't tied to every agent involved."
    return Finding(finding.id, finding.kind, finding.step, "", finding.origin, None, None, finding.score, said, None)


def _by_run(spans: Sequence[StoredSpan]) -> dict[str, dict[tuple[str, str], StoredSpan]]:
    """In order of starting, with the latest state of each span."""
    by_run = defaultdict[str, dict[tuple[str, str], StoredSpan]](dict)
    for span in sorted(spans, key=lambda span: (span.started_at, span.ended_at)):
        by_run[span.run_id][span.trace_id, span.span_id] = span
    return by_run
