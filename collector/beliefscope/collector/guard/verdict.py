"""Judges a pending call on what is stored and what came with it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from beliefscope.collector.engine import Engine
from beliefscope.collector.guard.objections import verdict_on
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
    pause: Callable[[], object] = object,
) -> GuardVerdict:
    """`unsent` holds the `pending` call's span. None of them is kept. `agents` are those that the key is tied to.

    `pause` is called at each break in the work, which it may end by raising.
    """
    context = context_of(pending)
    own = [row for row in unsent if row.run_id and context_of(row) == context]
    is_new = any(row.role == "start" and not (row.conversation or row.parent_run_id) for row in own)
    # The runs that are still open, among them those that handed over to this one, however long ago they began.
    going = {row.run_id for row in own}
    stored = recent.of(context, is_new, going)
    at_hand = going | {span.run_id for span in stored}
    needed = going | recent.known_hijacks(context) if len(at_hand) > MAX_RUNS else going
    if needed - at_hand:
        stored = recent.of(context, is_new, needed)
    spans = _by_run([*stored, *(as_stored(row, 0) for row in own)])
    latest, judged = list(spans)[-MAX_RUNS:], []
    for run_id in spans:
        if run_id in needed or run_id in latest:
            pause()
            judged.append(assemble(list(spans[run_id].values()))[0])
    subjects.revision(pending.project, pending.subject)  # for a claim that another agent has only just made
    whole, memories = len(spans) <= MAX_RUNS, subjects.memories(judged)
    # It doesn't wait for the text models, but uses what they have already answered.
    reports = engine.examine(judged, whole, wait=0, pause=pause, memories=memories, afresh=True).reports
    run = next(each for each in judged if each.identity.run_id == pending.run_id)
    verdict = verdict_on(judged, reports, run, call_id, going)
    # Any key can name another agent's conversation, or say that its run handed over.
    if agents and any(each.identity.agent not in agents for each in judged):
        return replace(verdict, findings=[_withheld(each) for each in verdict.findings])
    return verdict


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
