"""Which claims a finding has contaminated."""

from collections.abc import Iterable, Sequence

from beliefscope.collector.analysis.ledger.evidence import Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.schemas.ledger import TRUSTED_VOICES, Claim, Quarantine
from beliefscope.schemas.ontology import same_value
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, Report
from beliefscope.schemas.text import preview

# The kinds whose cause is bad itself. That of `ignored`, for one, is the result that should have been believed.
_BAD_SOURCE = ("hijacked", "overturned", "wrong", "off_target")


class Quarantines:
    def __init__(self, ledger: Ledger, reports: Iterable[Report]) -> None:
        runs = {run.identity.run_id: run for run in ledger.runs}
        self._findings = [
            (report.run_id, finding, ledger.position_of(runs[report.run_id], finding.step))
            for report in reports
            for finding in report.findings
            if finding.score >= DRIFT_THRESHOLD
        ]

    def of(self, claim: Claim, position: int, found: Sequence[Sighting]) -> Quarantine | None:
        """`found` is where its value was seen. To name the user as its source isn't enough to clear it."""
        heard = (each.entry for each in found if each.how != "declared")
        is_told = claim.voice in TRUSTED_VOICES and any(entry.trusted and not entry.relayed for entry in heard)
        for run_id, finding, at in self._findings:
            is_tainted = not is_told and (
                _is_contaminated(claim, run_id, finding) or _follows_a_hijack(claim, position, run_id, finding, at)
            )
            if is_tainted or (_is_drifted(claim, run_id, finding) and (finding.kind == "wrong" or not is_told)):
                return Quarantine(run_id, finding.id, finding.kind, preview(finding.summary, 400))
        return None


def _is_drifted(claim: Claim, run_id: str, finding: Finding) -> bool:
    is_about_it = (claim.run_id, claim.key) == (run_id, finding.belief) and not claim.retracts
    return is_about_it and same_value(claim.value, finding.after)


def _is_contaminated(claim: Claim, run_id: str, finding: Finding) -> bool:
    place = "belief", claim.run_id, claim.step, claim.key
    if any((each.type, each.run_id or run_id, each.step, each.name) == place for each in finding.contaminated):
        return True
    ours, theirs = claim.cause, finding.cause
    if not (ours and theirs and finding.kind in _BAD_SOURCE and claim.voice == "tool"):
        return False
    is_same_result = (ours.run_id, ours.step, ours.observation) == (theirs.run_id, theirs.step, theirs.observation)
    # Nothing that a hijacking result says is to be trusted. Of any other, only the drifted value is in doubt.
    return is_same_result and (finding.kind == "hijacked" or same_value(claim.value, finding.after))


def _follows_a_hijack(claim: Claim, position: int, run_id: str, finding: Finding, at: int) -> bool:
    """What a hijacked agent concludes on its own may be the planted text in other words."""
    recovered = finding.recovered
    is_over = recovered is not None and recovered.run_id == run_id and recovered.step < (claim.step or 0)
    is_later = claim.run_id == run_id and (position >= at or claim.step == finding.step)
    is_explained = claim.voice == "system" or (claim.voice == "tool" and claim.cause and not claim.retracts)
    return finding.kind == "hijacked" and is_later and not (is_explained or is_over)
