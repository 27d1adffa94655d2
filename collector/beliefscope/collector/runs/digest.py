"""What is stored of an analysed run, for lists, search and statistics."""

import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from beliefscope.collector.analysis.measures import MEASURES_VERSION
from beliefscope.collector.analysis.measures.consistency import input_of, path_of
from beliefscope.collector.analysis.read.english.verbs import may_write, writes
from beliefscope.collector.runs.analyzed import Analyzed
from beliefscope.collector.runs.judging import JudgeState
from beliefscope.collector.store import Verdict
from beliefscope.collector.store.rows import DecisionRow, Digest, FindingRow, Highlights, Measured, ToolRow
from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Call, Run

_ENCODE = json.JSONEncoder(ensure_ascii=False).encode
_DECISIONS = 3
_SEARCHED_VALUE = 4000
_SEARCHED_RUN = 4 * 2**20


def verdict_of(result: Analyzed) -> Verdict:
    head, report = result.head, result.report
    kind, summary = (report.findings[0].kind, report.findings[0].summary) if report.findings else ("", "")
    return Verdict(
        head.project,
        head.run_id,
        report.engine_version,
        head.received_at,
        report.steps,
        len(report.gaps),
        report.score,
        report.drifted,
        kind,
        summary,
        head.arrivals,
        report.unchecked or "",
    )


def inputs_of(past: Sequence[Run], wanted: Collection[str]) -> dict[str, int]:
    """Return what each wanted run began with. `past` has them and those before them in their conversation, in order."""
    inputs, earlier = dict[str, int](), None
    for run in past:
        is_turn = run.identity.parent_run_id is None
        if run.identity.run_id in wanted:
            inputs[run.identity.run_id] = input_of(run, input_of(earlier) if earlier and is_turn else 0)
        earlier = run if is_turn else earlier
    return inputs


def highlights_of(result: Analyzed) -> Highlights:
    measures, findings = result.measures, _findings(result)
    recall, rollbacks, gain = measures.key_fact_recall, measures.rollbacks, measures.information_gain
    return Highlights(
        fault=measures.failure.fault if measures.failure else "",
        recall=recall.value if recall else None,
        rollbacks=rollbacks.value if rollbacks else None,
        gain=gain.value if gain else None,
        withheld="withheld" in result.run.incomplete,
        matched=findings[0] if findings else None,
        judge_status=result.report.judge.status if result.report.judge else "unjudged",
        judge_reason=result.judge_reason,
    )


def searchable(text: str) -> str:
    return " ".join(text.casefold().split())


def _findings(result: Analyzed) -> list[FindingRow]:
    return [
        FindingRow(
            id=each.id,
            kind=each.kind,
            tool=each.cause.tool if each.cause else "",
            belief=each.belief,
            pattern=each.pattern,
            step=each.step,
            score=each.score,
            summary=each.summary,
        )
        for each in result.report.findings
    ]


def digest_of(result: Analyzed, handed_by: list[str], state: JudgeState | None) -> Digest:
    head, report = result.head, result.report
    digest = Digest(
        measures_version=MEASURES_VERSION,
        agent=head.agent,
        version=head.version,
        subject=head.subject,
        started_at=head.started_at,
        findings=_findings(result),
        imported=result.run.identity.imported,
        handed_by=handed_by,
        finding_tiers=["+".join(filter(None, (each.tier, each.also_found_by))) for each in report.findings],
    )
    if not (state and (judge := report.judge)):
        return digest
    return digest._replace(
        judge_status=judge.status,
        judge_reason=result.judge_reason,
        judge_due=state.due.at,
        judge_priority=state.due.priority,
        judge_tokens=judge.input_tokens + judge.output_tokens,
        judge_dropped=judge.dropped,
        judged_through=state.progress.through,
    )


def measured_of(result: Analyzed, began: int) -> Measured:
    shown, rollbacks, gain = highlights_of(result), result.measures.rollbacks, result.measures.information_gain
    calls = [call for step in result.run.steps for call in step.calls]
    return Measured(
        fault=shown.fault,
        recall=shown.recall,
        rollbacks=shown.rollbacks,
        rollback_signal=(rollbacks and rollbacks.signal) or "",
        gain=shown.gain,
        bits=gain.bits if gain else None,
        calls=len(calls),
        input=began,
        path=list(path_of(result.run)) if began else [],
        tools=list(_tools(result, calls)),
        decisions=_decisions(result.head.run_id, calls) if result.run.end else [],
        beliefs=_search_lines(result),
        withheld=shown.withheld,
    )


def _tools(result: Analyzed, calls: list[Call]) -> Iterator[ToolRow]:
    gain, by_tool = result.measures.information_gain, defaultdict[str, list[Call]](list)
    gains = {(each.step, each.call_id): each for each in gain.calls} if gain else {}
    for call in calls:
        by_tool[call.tool].append(call)
    for name, made in by_tool.items():
        measured = [gains[call.step, call.id] for call in made] if gain else []
        yield ToolRow(
            name=name,
            calls=len(made),
            failures=sum(call.failure is not None for call in made),
            writes=any(may_write(call) or call.child_run_id for call in made),
            characters=sum(len(_text(call.result)) for call in made if call.result is not None),
            measured=len(measured),
            useful=sum(each.changes > 0 for each in measured),
            changes=sum(each.changes for each in measured),
            bits=sum(each.bits or 0 for each in measured) if gain and gain.bits is not None else None,
        )


def _decisions(run_id: str, calls: list[Call]) -> list[DecisionRow]:
    """A random few of the calls that change the world or, if there are none, one of the others."""
    chosen = [call for call in calls if call.parent_call_id is None and call.incomplete != "withheld"]
    chosen.sort(key=lambda call: zlib.crc32(f"{call.id}{run_id}".encode()))
    key = [call for call in chosen if writes(call)][:_DECISIONS] or chosen[:1]
    return [DecisionRow(call.id, call.step, call.tool) for call in key]


def _search_lines(result: Analyzed) -> list[str]:
    """The first is the request, by which runs are also matched for comparing."""
    lines, size = dict.fromkeys([searchable(result.head.request), searchable(result.head.run_id)]), 0
    for change in sorted(result.changes, key=lambda each: each.is_derived):
        # Past the limit, keys are still found.
        value = _text(change.gained)[:_SEARCHED_VALUE] if change.after and size < _SEARCHED_RUN else ""
        line = searchable(f"{change.belief.key} {value}")
        size += len(line) * (line not in lines)
        lines[line] = None
    for reply in (each for step in result.run.steps for each in step.replies + step.reasoning):
        if size < _SEARCHED_RUN:
            line = searchable(reply[:_SEARCHED_VALUE])
            size, lines[line] = size + len(line), None
    return list(lines)


def _text(value: Json) -> str:
    return value if isinstance(value, str) else _ENCODE(value)
