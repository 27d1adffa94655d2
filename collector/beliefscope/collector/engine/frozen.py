"""The verdict on a run that an erasure has taken evidence from. It keeps its findings, and gains none by the loss."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.schemas.frozen import ERASED
from beliefscope.schemas.records import from_data
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, Report
from beliefscope.schemas.run import Frozen

_NOTE = (
    "A subject was erased from this run, its conversation or its hand-overs. "
    "The steps until then keep the findings that they had, and aren't judged again."
)


def keep_findings(report: Report, frozen: Frozen, tuning: Tuning) -> None:
    """A finding that the engine still makes is told in its new words, which quote what is stored now."""
    made = {each.id: each for each in report.findings if not _is_about_the_placeholder(each)}
    kept = {
        old.id: replace(new, score=old.score) if (new := made.get(old.id)) and new.kind == old.kind else old
        for old in findings_in(frozen)
        if tuning.reports(old.kind, old.score) and not tuning.ignores(old.belief)
    }
    later = [each for each in made.values() if each.step >= frozen.steps and each.id not in kept]
    report.findings = sorted([*kept.values(), *later], key=lambda each: (-each.score, each.step))
    report.score = report.findings[0].score if report.findings else 0.0
    is_drifted = report.score >= DRIFT_THRESHOLD
    report.drifted = is_drifted or (None if report.analyzed_through is None or report.coverage.unchecked else False)
    report.notes.append(_NOTE)


def _is_about_the_placeholder(finding: Finding) -> bool:
    """A hijack is one whatever the call carries."""
    return finding.kind != "hijacked" and ERASED in repr((finding.belief, finding.before, finding.after))


def findings_in(frozen: Frozen) -> Iterator[Finding]:
    for each in frozen.findings:
        with suppress(ValueError):  # any sender can make such a span
            yield from_data(Finding, each)
