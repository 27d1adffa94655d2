"""Which runs are worth the judge's cost."""

import hashlib
from typing import Literal

from beliefscope.collector.analysis.measures.failure import has_failed
from beliefscope.collector.models.judge.settings import JudgeSettings
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Outcome, Run

Skip = Literal["not_sampled", "content_off", "erased", "empty"]

_POOR_BELOW = 0.5


def why_skipped(settings: JudgeSettings, run: Run, outcome: Outcome | None, report: Report) -> Skip | None:
    if report.coverage.unchecked == "content_off":
        return "content_off"
    if run.frozen:
        return "erased"
    has_acted = any(step.calls or step.replies or step.reasoning or step.diff for step in run.steps)
    if not has_acted and not (run.end and run.end.answer not in (None, "")):
        return "empty"
    return None if is_always_judged(run, outcome, report) or _is_sampled(settings, run) else "not_sampled"


def is_always_judged(run: Run, outcome: Outcome | None, report: Report) -> bool:
    is_poor = outcome is not None and outcome.score is not None and outcome.score < _POOR_BELOW
    has_doubt = any(each.is_doubtful for each in report.findings)
    return has_failed(run, None) or has_failed(run, outcome) or is_poor or has_doubt


def _is_sampled(settings: JudgeSettings, run: Run) -> bool:
    """By a digest, so that a conversation is judged whole and a restart draws the same sample."""
    digest = hashlib.sha256(run.identity.conversation_or_family.encode(errors="replace")).digest()
    return int.from_bytes(digest[:4]) / 2**32 < settings.samples.get(run.identity.agent, settings.sample)
