"""Where each run stands with the judge: how far it is judged, why no further, and when to ask next.

It follows from what is stored, so a page, a worker and a restarted server all agree.
"""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from beliefscope.collector.analysis.judge.passages import Passage
from beliefscope.collector.analysis.ledger.events import Saying
from beliefscope.collector.models.judge.selection import is_always_judged, why_skipped
from beliefscope.collector.models.judge.settings import JudgeSettings
from beliefscope.collector.models.queue import Urgency
from beliefscope.collector.runs.windows import abandoned_at
from beliefscope.collector.store import Head
from beliefscope.collector.store.judgements import Due, Progress, Setup
from beliefscope.schemas.judging import WHY_UNJUDGED, UnjudgedReason
from beliefscope.schemas.report import JudgeReport, Report
from beliefscope.schemas.run import Outcome, Run

_SECOND = 10**9
# A live run with this much that is unjudged doesn't wait for more.
_BYTES_TO_ASK = 32_000
# After the first and the second try at which a model gave no usable answer.
_SECONDS_TO_RETRY = {1: 600, 2: 6000}


@dataclass(frozen=True, slots=True)
class JudgeState:
    """`reason` is None for a run that is judged in full."""

    reason: UnjudgedReason | None
    due: Due
    progress: Progress


def setup_text(settings: JudgeSettings | None, wait: float) -> str:
    """What is stored of the settings. It has no address and no key."""
    if settings is None:
        return ""
    chosen = {"model": settings.model, "sample": settings.sample, "samples": dict(settings.samples)}
    return json.dumps(chosen | {"window_tokens": settings.window_tokens, "wait": wait}, sort_keys=True)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A run that the judge may have to read. `first_stored` is when its first span was received.

    `unjudged` gives the passages that no judgement covers, and with True those of an open step too.
    """

    head: Head
    run: Run
    outcome: Outcome | None
    report: Report
    first_stored: int
    unjudged: Callable[[bool], Sequence[Passage]]


def state_of(result: Candidate, progress: Progress, setups: Sequence[Setup]) -> JudgeState:
    given_up = abandoned_at(result.head)
    is_abandoned = not result.run.end and time.time_ns() >= given_up
    # A step that is still open is judged when it closes, or else when the run is abandoned.
    is_open = not result.run.end and not all(step.closed for step in result.run.steps)
    if (judge := result.report.judge) and judge.status == "judged":
        if not (is_open and result.unjudged(True)):
            return JudgeState(None, Due(), progress)
        if not is_abandoned:
            return JudgeState(None, Due(given_up, Urgency.LIVE), progress)
    settings, wait = _read(next(each.settings for each in reversed(setups) if each.settings))
    attempt, imported = progress.attempt, result.run.identity.imported
    skipped: UnjudgedReason | None = why_skipped(settings, result.run, result.outcome, result.report)
    if skipped not in (None, "not_sampled"):
        return JudgeState(skipped, Due(), progress)
    # A run that was begun or asked for is seen through.
    if not progress.through and (skipped := _why_left_out(result, setups)):
        return JudgeState(skipped, Due(), progress)
    if not (size := sum(each.size for each in result.unjudged(is_abandoned))):
        # All that it has done is in a step that is still open.
        is_going = not (result.run.end or is_abandoned)
        return JudgeState("waiting" if is_going else "empty", Due(given_up * is_going), progress)
    if attempt.is_requested or is_always_judged(result.run, result.outcome, result.report):
        priority = Urgency.URGENT_STORED if imported else Urgency.URGENT
    else:
        priority = Urgency.STORED if imported else Urgency.LIVE
    if attempt.failures and attempt.model == settings.model:
        pause = _SECONDS_TO_RETRY.get(attempt.failures)
        return JudgeState("refused", Due(attempt.written_at + pause * _SECOND if pause else 0, priority), progress)
    if attempt.is_requested and attempt.written_at > progress.answered_at:
        return JudgeState("waiting", Due(attempt.written_at, Urgency.ASKED), progress)
    return JudgeState("waiting", Due(_when_to_ask(result, size, progress, int(wait * _SECOND)), priority), progress)


def with_reason(judge: JudgeReport | None, state: JudgeState) -> JudgeReport | None:
    if state.reason is None:
        return judge
    detail = f": {state.progress.attempt.failure}" * (state.reason == "refused")
    reason = WHY_UNJUDGED[state.reason] + detail
    return replace(judge, status="partly", reason=reason) if judge else JudgeReport("unjudged", reason=reason)


def as_of_now(judge: JudgeReport | None, holdup: str | None) -> JudgeReport:
    """Add what holds up all waiting runs. A report has no `judge` if it was stored before there was one."""
    judge = judge or JudgeReport("unjudged", reason=WHY_UNJUDGED["stored_earlier"])
    return replace(judge, reason=holdup) if holdup and judge.reason == WHY_UNJUDGED["waiting"] else judge


def _why_left_out(result: Candidate, setups: Sequence[Setup]) -> UnjudgedReason | None:
    """A run must be in each sample since it was stored: a lower rate sheds the backlog, and a higher one adds none."""

    def from_then_on(at: int) -> list[str]:
        before = [each.settings for each in setups if each.since <= at]
        return [before[-1] if before else "", *(each.settings for each in setups if each.since > at)]

    run = result.run
    since_stored = from_then_on(result.first_stored if run.identity.imported else result.head.received_at)
    # It may have got a late outcome.
    was_over = run.end and not (from_then_on(result.first_stored)[0] or from_then_on(run.end.ended)[0])
    if was_over or not since_stored[0]:
        return "stored_earlier"
    skips = (why_skipped(_read(each)[0], run, result.outcome, result.report) for each in set(since_stored) - {""})
    return "not_sampled" if any(skips) else None


def _when_to_ask(result: Candidate, size: int, progress: Progress, wait: int) -> int:
    run, received = result.run, result.head.received_at
    if run.end:
        return received + wait * bool(run.gaps)  # its end may have overtaken a step
    if size >= _BYTES_TO_ASK:
        return received
    words = (each.event.step for each in result.unjudged(False) if isinstance(each.event, Saying))
    if (number := next(words, None)) is None:
        return abandoned_at(result.head)
    # The agent's clock may be wrong, or its spans late.
    said = next((step.ended for step in run.steps if step.number >= number), received)
    return min(max(min(said, received), result.first_stored, progress.answered_at) + wait, abandoned_at(result.head))


@lru_cache(64)
def _read(text: str) -> tuple[JudgeSettings, float]:
    fields = json.loads(text)
    wait = fields.pop("wait")
    return JudgeSettings(None, **fields), wait
