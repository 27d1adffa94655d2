"""A run's verdict and its failure, in a word or two. A badge never relies on its colour alone."""

from dash import html

from beliefscope.schemas.coverage import Unchecked
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding
from beliefscope.schemas.views import RunSummary

FAULTS = {"belief": "failed: belief", "action": "failed: action", "unknown": "failed"}


def badge(text: str, tone: str = "") -> html.Span:
    return html.Span(text, className=f"badge {tone}")


def kind_badge(finding: Finding) -> html.Span:
    is_weak = finding.score < DRIFT_THRESHOLD
    return badge(f"perhaps {finding.kind}", "warning") if is_weak else badge(finding.kind, "drifted")


def finding_badges(finding: Finding) -> list[html.Span]:
    """Its kind and, if the judge had a part in it, its tiers."""
    others = [each for each in (finding.tier, finding.also_found_by) if each and each != "judge"]
    return [kind_badge(finding), *[badge(" and ".join([*others, "judge"]), "live")] * bool(finding.judge)]


def unchecked_words(reason: Unchecked) -> str:
    return reason.replace("_", " ").replace("handover", "hand-over")


def verdict_of(run: RunSummary) -> tuple[str, str]:
    """The words and the tone."""
    if run.drifted_handover:
        return "hand-over drifted", "drifted"
    if run.drifted:
        return (run.matched.kind if run.matched else run.kind) or "drifted", "drifted"
    if run.fault:
        return FAULTS[run.fault], "warning"
    if run.unchecked:
        return unchecked_words(run.unchecked), "warning"
    if run.status == "running":
        return "running", "live"
    if run.drifted is None:
        return "not analysed yet", ""
    if run.gap_count or run.status == "abandoned":
        return "incomplete", "warning"
    return "no drift", "healthy"
