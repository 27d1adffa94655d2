"""The judge in words: why a run wasn't judged, and which runs are behind a rate."""

from collections import Counter
from collections.abc import Mapping

from beliefscope.dashboard.parts.wording import percent
from beliefscope.schemas.judging import Holdup, UnjudgedReason
from beliefscope.schemas.statistics import Figures
from beliefscope.schemas.views import Handover, RunSummary

REASONS: dict[UnjudgedReason, str] = {
    "waiting": "waiting",
    "refused": "no answer",
    "not_sampled": "not sampled",
    "content_off": "content off",
    "erased": "partly erased",
    "empty": "empty",
    "stored_earlier": "stored earlier",
}
HOLDUPS: dict[Holdup, str] = {"cap_reached": "cap reached", "trouble": "in trouble", "off": "turned off"}
JUDGE_FLAGS = "--judge-url URL --judge-model NAME"
BIASED = (
    "Judged runs are no fair sample: runs that failed, got a poor outcome or have a doubtful finding are always "
    "judged. The judge also finds faults that the rules miss."
)


def judge_state(run: RunSummary | Handover, holdup: Holdup | None = None) -> str | None:
    if run.judge_reason is None:
        return run.judge_status
    why = HOLDUPS[holdup] if holdup and run.judge_reason == "waiting" else REASONS[run.judge_reason]
    return f"{'partly' if run.judge_status == 'partly' else 'unjudged'}: {why}"


def rate_split(figures: Figures) -> str:
    """Return the drift rate of the judged runs and of the others. It is empty if none was judged."""
    if not (figures.judged and figures.unjudged):
        return "all judged" * bool(figures.judged)
    judged = f"{percent(figures.judged_drift_rate)} of {figures.judged:,} judged"
    return f"{judged}, {percent(figures.unjudged_drift_rate)} of {figures.unjudged:,} unjudged"


def dropped_words(dropped: Mapping[str, int]) -> str:
    counts = Counter(dropped).most_common()
    reasons = "; ".join(reason + f" ({count:,})" * (len(counts) > 1) for reason, count in counts)
    return f"Verification dropped {sum(dropped.values()):,} of the judge's findings: {reasons}."
