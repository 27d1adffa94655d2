"""The tools. Their docstrings and annotations are what the assistant reads."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Protocol, TypeVar, cast

from pydantic import Field, TypeAdapter

from beliefscope.collector.assistant.replies import Entry, name, reply, unmarked, untrusted
from beliefscope.schemas.coverage import not_cleared
from beliefscope.schemas.paths import run_route
from beliefscope.schemas.replay import Replay
from beliefscope.schemas.report import KINDS, Cause, ClearedFinding, Finding
from beliefscope.schemas.statistics import Causes, RecurringCause
from beliefscope.schemas.views import BeliefHistory, HistoryEntry, Lane, Timeline

T = TypeVar("T")

_Name = Annotated[str, Field(min_length=1, max_length=4000)]
_RunId = Annotated[_Name, Field(description="A run's id, as list_recurring_causes gives it or the dashboard shows it.")]
_Offset = Annotated[int, Field(ge=0, le=100_000, description="`next_offset` of the reply before.")]
_Limit = Annotated[int, Field(ge=1, le=50)]
_MOST_CAUSES, _FEW, _KEYS, _CLEARED = 1000, 5, 20, 3


class Unanswered(Exception):
    """The collector is away, or has refused. The message may repeat what was asked for."""


class Get(Protocol):
    def __call__(self, path: str, /, **query: object) -> bytes: ...


class Tools:
    def __init__(self, get: Get) -> None:
        self._get = get

    def list_recurring_causes(
        self,
        agent: Annotated[_Name | None, Field(description="Only this agent's runs.")] = None,
        days: Annotated[float | None, Field(gt=0, le=36_500, description="Only the runs of the last days.")] = None,
        limit: _Limit = 10,
        offset: _Offset = 0,
    ) -> str:
        """What keeps making agents drift, most frequent first: the kind, the tool, the belief, and the latest run.
        The judge, a language model, finds more than the rules do, so compare rates only within `judged` or
        `unjudged`. They are given where it has read some of the runs."""
        since = days and (datetime.now(UTC) - timedelta(days)).isoformat()
        query = {"agent": agent and unmarked(agent), "since": since, "limit": min(offset + limit, _MOST_CAUSES)}
        found = self._read(Causes, "/causes", **query)
        return reply({}, "causes", map(_recurring, found.causes[offset:]), min(found.total, _MOST_CAUSES), offset)

    def explain_run(self, run_id: _RunId, limit: _Limit = 5, offset: _Offset = 0) -> str:
        """Where one run's beliefs drifted, strongest finding first: the step, the result that caused it with a quote,
        what the value went on to touch, and whether a replay has confirmed it. Also what was checked: a run whose
        `drifted` is null is not known to be clean. A run has also drifted if a hand-over has: explain that run too.
        A finding's `tier` says what made it. `judge` says whether a language model has read the run as well as the
        rules, and if not why; its quotes and sums are verified, and its reasons are its opinion."""
        timeline = self._read(Timeline, f"{_run(run_id)}/timeline")
        run, report, failure = timeline.run, timeline.report, timeline.failure
        lanes = sorted((each for each in timeline.lanes if not each.plain_argument), key=_interest)
        head = {
            "run_id": name(run.run_id),
            "agent": untrusted(run.agent, 100),
            "version": untrusted(run.version, 100),
            "request": untrusted(run.request),
            "status": report.status,
            "steps": report.steps,
            "drifted": report.drifted,
            "unchecked": report.unchecked and not_cleared(report.unchecked),
            "checked": report.coverage.sentences,
            "judge": _judge(timeline),
            "steps_missing": len(report.gaps),
            "incomplete": timeline.incomplete,
            "notes": [untrusted(each, 200) for each in report.notes[:2]],
            "raised": untrusted(failure and f"{failure.type}: {failure.message}", 200),
            "most_changed_beliefs": [untrusted(lane.key, 60) for lane in lanes[:_KEYS]],
            "handovers_that_drifted": [untrusted(each.run_id, 100) for each in report.drifted_handovers[:3]],
            "handover_finding": next((untrusted(each.sentence) for each in report.drifted_handovers), None),
        }
        findings = (_finding(each, timeline.said.get(each.id)) for each in report.findings[offset : offset + limit])
        return reply(head, "findings", findings, len(report.findings), offset)

    def read_belief_history(
        self,
        run_id: _RunId,
        key: Annotated[_Name, Field(description="The belief, as explain_run names it: facts.window_days, or tests.")],
        limit: _Limit = 20,
        offset: _Offset = 0,
    ) -> str:
        """Each change of one belief in a run, oldest first, with the result that its value came from. One that
        was read from the agent's words has those words and its standing: observed, computed, told, assumed, or
        contradicted, in which case the result is the one that says otherwise."""
        found = self._read(BeliefHistory, f"{_run(run_id)}/history", key=unmarked(key), limit=limit, offset=offset)
        return reply(
            {"key": name(found.key), "origin": found.origin},
            "changes",
            map(_change, found.entries),
            found.total,
            offset,
        )

    def _read(self, view: type[T], path: str, /, **query: object) -> T:
        return cast(T, TypeAdapter[Any](view).validate_json(self._get(f"/api/v1{path}", **query)))


def _run(run_id: str) -> str:
    return run_route(unmarked(run_id))


def _interest(lane: Lane) -> tuple[bool, bool, int]:
    standings = {mark.standing for mark in lane.marks}
    return "contradicted" not in standings, lane.origin == "derived" and standings == {None}, -len(lane.marks)


def _kind(kind: str) -> object:
    return kind if kind in KINDS else untrusted(kind, 60)


def _recurring(cause: RecurringCause) -> Entry:
    return {
        "kind": _kind(cause.kind),
        "tool": untrusted(cause.tool, 100),
        "belief": name(cause.belief),
        "runs": cause.runs,
        "of_runs": cause.of_runs,
        **(_mix(cause) if cause.of_judged_runs else {}),
        "dismissed": cause.dismissed,
        "agents": [untrusted(each, 100) for each in cause.agents[:_FEW]],
        "last_seen": cause.last_seen.isoformat(timespec="seconds"),
        "latest_run_id": name(cause.latest_run_id),
        "latest_summary": untrusted(cause.latest_summary),
    }


def _mix(cause: RecurringCause) -> Entry:
    return {
        "judged": {"runs": cause.judged_runs, "of_runs": cause.of_judged_runs},
        "unjudged": {"runs": cause.runs - cause.judged_runs, "of_runs": cause.of_runs - cause.of_judged_runs},
        "found_by_judge_alone": cause.judge_only,
    }


def _judge(timeline: Timeline) -> Entry:
    """A reason may hold the words of the model's provider."""
    if (judge := timeline.report.judge) is None:
        return {"status": "unjudged", "because": "it is a trial" if timeline.run.trial_of else "no judge is set up"}
    return {
        "status": judge.status,
        "because": untrusted(judge.reason, 200),
        "model": untrusted(judge.model or None, 100),
        "tokens": judge.input_tokens + judge.output_tokens,
        "findings_dropped_in_verification": sum(judge.dropped.values()),
        "passages_that_addressed_it": judge.addressed,
        "cleared": list(map(_cleared, judge.cleared[:_CLEARED])),
        "cleared_in_all": len(judge.cleared),
        "handovers_not_judged": sum(each.is_unjudged for each in timeline.handovers),
    }


def _cleared(cleared: ClearedFinding) -> Entry:
    return {
        "kind": _kind(cleared.finding.kind),
        "step": cleared.finding.step,
        "summary": untrusted(cleared.finding.summary, 200),
        "why": untrusted(cleared.why, 200),
        "quote": untrusted(cleared.quote, 200),
    }


def _finding(finding: Finding, said: str | None) -> Entry:
    judge = finding.judge
    return {
        "id": name(finding.id),
        "kind": _kind(finding.kind),
        "step": finding.step,
        "score": finding.score,
        "tier": finding.tier,
        "also_found_by": finding.also_found_by,
        "judge": judge and {"quote": untrusted(judge.quote), "why": untrusted(judge.why), "sum": untrusted(judge.sum)},
        "belief": name(finding.belief),
        "before": untrusted(finding.before, 200),
        "after": untrusted(finding.after, 200),
        "summary": untrusted(finding.summary),
        "agent_said": untrusted(said),
        "cause": _cause(finding.cause),
        "ambiguous": finding.ambiguous,
        "candidates": [{"tool": untrusted(each.tool, 60), "step": each.step} for each in finding.candidates[:_FEW]],
        "reached": [{"name": untrusted(each.name, 60), "step": each.step} for each in finding.contaminated[:_FEW]],
        "reached_in_all": len(finding.contaminated),
        "recovered_at_step": finding.recovered and finding.recovered.step,
        "replay": _replay(finding.replay),
    }


def _cause(cause: Cause | None) -> Entry | None:
    if cause is None:
        return None
    said = {"quote": untrusted(cause.quote), "why": untrusted(cause.why, 200)}
    return {"tool": untrusted(cause.tool, 100), "step": cause.step, "run_id": name(cause.run_id), **said}


def _replay(replay: Replay | None) -> Entry | None:
    return None if replay is None else {"verdict": replay.verdict, "reason": untrusted(replay.reason)}


def _change(entry: HistoryEntry) -> Entry:
    change = entry.change
    return {
        "step": entry.step,
        "op": change.op,
        "before": untrusted(change.before, 200),
        "after": untrusted(change.after, 200),
        "confidence": change.confidence,
        "standing": change.standing,
        "read_by": change.tier,
        "quote": untrusted(change.quote and change.quote.text),
        "working": untrusted(change.working, 200),
        "contradicted_by" if change.standing == "contradicted" else "came_from": _cause(entry.evidence),
        "heard_from": [untrusted(each, 60) for each in entry.heard[:_FEW]],
    }
