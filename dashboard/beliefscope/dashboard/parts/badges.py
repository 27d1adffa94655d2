"""A run's verdict and its failure, in a word or two. A badge never relies on its colour alone."""

from dash import html

from beliefscope.schemas.coverage import Unchecked
from beliefscope.schemas.report import Finding
from beliefscope.schemas.views import RunSummary

FAULTS = {"belief": "failed: belief", "action": "failed: action", "unknown": "failed"}


def badge(text: str, tone: str = "") -> html.Span:
    return html.Span(text, className=f"badge {tone}")


def tier_badge(finding: Finding) -> list[html.Span]:
    """Only a finding that the judge had a part in has one."""
    others = [each for each in (finding.tier, finding.also_found_by) if each not in (None, "judge")]
    return [badge(" and ".join([*filter(None, others), "judge"]), "live")] if finding.judge else []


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
