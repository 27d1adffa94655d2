"""What a pass over a conversation has to store: a row for each run that has changed, and the runs' claims."""

import hashlib
import logging
from dataclasses import dataclass, field, replace
from functools import partial

from beliefscope.collector.alerts.findings import RunFindings, findings_of
from beliefscope.collector.analysis.measures import MEASURES_VERSION
from beliefscope.collector.engine import Question
from beliefscope.collector.pipeline.process.conversation import Conversation
from beliefscope.collector.pipeline.process.job import Steps
from beliefscope.collector.runs.analyzed import Analyzed
from beliefscope.collector.runs.digest import digest_of, inputs_of, measured_of, verdict_of
from beliefscope.collector.runs.handovers import handed_by
from beliefscope.collector.runs.judging import Candidate, JudgeState, state_of, with_reason
from beliefscope.collector.runs.stored import DETAILS, HANDOVERS, REPORT, Details
from beliefscope.collector.runs.views.timeline import handovers_of, timeline
from beliefscope.collector.runs.windows import Window
from beliefscope.collector.store import Head, Verdict
from beliefscope.collector.store.extractions import ExtractedStep
from beliefscope.collector.store.judgements import Progress, Setup
from beliefscope.collector.store.rows import Digest, Measured, Record
from beliefscope.collector.store.subjects import SubjectRun
from beliefscope.collector.subjects.claiming import Claimed, Claiming
from beliefscope.collector.subjects.involvement import involvement

# From this size on, a run's page would take long to draw from its spans.
_LONG, _LARGE = 200, 2**21

_logger = logging.getLogger("beliefscope")


@dataclass(slots=True)
class Wanted:
    """The tables are by run id. A run gets no row if its fingerprint is among the `stored`, and no details if `brief`.

    `translated_at` is when the foreign spans were received that an imported run was made from.
    """

    window: Window
    stored: dict[str, int]
    brief: set[str]
    parents: dict[str, str | None]
    setups: tuple[Setup, ...]
    progress: dict[str, Progress]
    translated_at: dict[str, int]
    extracted: dict[str, dict[int, ExtractedStep]]
    is_last_round: bool


@dataclass(slots=True)
class RunResult:
    """`measured` is None for a brief one."""

    head: Head
    verdict: Verdict
    digest: Digest
    measured: Measured | None
    record: Record
    findings: RunFindings
    involvement: list[SubjectRun]


@dataclass(slots=True)
class Analysed:
    """`questions` are for the text models. Once it `is_over`, nothing more is expected, and the state is gone."""

    size: int
    questions: list[Question]
    results: list[RunResult] = field(default_factory=list)
    claims: list[Claimed] = field(default_factory=list)
    is_over: bool = False


def verdicts_on(conversation: Conversation, wanted: Wanted) -> Steps[Analysed]:
    analysis, runs = conversation.analysis, conversation.runs()
    reports = analysis.reports(wanted.is_last_round)
    analysed = Analysed(conversation.size, [] if wanted.is_last_round else list(analysis.questions.open))
    heads = [head for head in wanted.window.judged if head.run_id in reports]
    claiming = Claiming(analysis.analyser.ledger, reports, conversation.assemblies, conversation.memories.ontology)
    turn_before, is_due = "", False
    for head in heads:
        yield
        run, outcome = conversation.assemblies[head.run_id].read()
        result = Analyzed(head, run, outcome, reports[head.run_id])
        first_stored = _first_stored(conversation, wanted, head)
        state = _with_judge_state(conversation, wanted, result, first_stored)
        chain = handed_by(run.identity, wanted.parents) if result.report.drifted else []
        report = REPORT.dump_json(result.report)
        fingerprint = _fingerprint(report, head, state, chain, turn_before)
        turn_before, is_due = turn_before if head.parent_run_id else head.run_id, is_due or bool(state and state.due.at)
        is_new = wanted.stored.get(head.run_id) != fingerprint
        claimed = claiming.of(head, wanted.extracted.get(head.run_id, {}), even_if_none=is_new)
        analysed.claims += [claimed] if claimed else []
        if not is_new:
            continue
        measured, record = None, Record(fingerprint, False, report.decode(), "[]", "")
        if head.run_id not in wanted.brief:
            result.points = analysis.beliefs(result.report)
            measured = measured_of(result, inputs_of(runs, [head.run_id])[head.run_id])
            record = _detailed(record, result, conversation.assemblies[head.run_id].size)
        rows = verdict_of(result), digest_of(result, chain, state), measured, record
        findings = findings_of(head, run, result.report, first_stored)
        analysed.results.append(RunResult(head, *rows, findings, _involvement(conversation, result, claimed)))
    has_ended = all(run.end and not run.identity.conversation and not reports[run.identity.run_id].gaps for run in runs)
    has_root = any(run.identity.parent_run_id is None for run in runs)
    analysed.is_over = has_ended and has_root and not (is_due or analysed.questions)
    return analysed


def _first_stored(conversation: Conversation, wanted: Wanted, head: Head) -> int:
    first = conversation.assemblies[head.run_id].first_received
    is_imported = conversation.assemblies[head.run_id].read()[0].identity.imported
    return min(first, wanted.translated_at.get(head.run_id, first)) if is_imported else first


def _with_judge_state(conversation: Conversation, wanted: Wanted, result: Analyzed, first: int) -> JudgeState | None:
    """Add to the result where it stands with the judge, and return that."""
    if not wanted.setups:
        return None
    head, unjudged = result.head, partial(conversation.analysis.analyser.unjudged, result.head.run_id)
    candidate = Candidate(head, result.run, result.outcome, result.report, first, unjudged)
    try:
        state = state_of(candidate, wanted.progress.get(head.run_id, Progress()), wanted.setups)
    except Exception:  # which mustn't cost the run its verdict
        _logger.exception("Run %r could not be put to the judge.", head.run_id)
        return None
    result.report = replace(result.report, judge=with_reason(result.report.judge, state))
    result.judge_reason = state.reason or ""
    return state


def _fingerprint(report: bytes, *others: object) -> int:
    return int.from_bytes(hashlib.blake2b(report + repr((MEASURES_VERSION, others)).encode(), digest_size=8).digest())


def _detailed(record: Record, result: Analyzed, size: int) -> Record:
    is_large = result.head.steps >= _LONG or size >= _LARGE
    details = Details(result.points, timeline(result), result.measures) if is_large else Details(result.points)
    handovers = HANDOVERS.dump_json(handovers_of(result.run)).decode()
    return record._replace(is_detailed=True, handovers=handovers, details=DETAILS.dump_json(details).decode())


def _involvement(conversation: Conversation, result: Analyzed, claimed: Claimed | None) -> list[SubjectRun]:
    if not conversation.subjects:
        return []
    subject = result.run.identity.subject
    state = conversation.memories.state(subject, claimed.claims if claimed else ()) if subject else None
    return list(involvement(result, state))
