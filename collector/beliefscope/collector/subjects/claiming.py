"""Finds the claims of runs that have been analysed together."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from beliefscope.collector.analysis.ledger.events import Shift
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.runs.assemble import Assembly
from beliefscope.collector.store import Head, SubjectKey
from beliefscope.collector.store.extractions import ExtractedStep
from beliefscope.collector.subjects.arrivals import Arrivals
from beliefscope.collector.subjects.claims import declared_claims, makes_claims
from beliefscope.collector.subjects.extracted import extracted_claims
from beliefscope.collector.subjects.quarantine import Quarantines
from beliefscope.schemas.ledger import Claim
from beliefscope.schemas.ontology import Ontology
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Run

_logger = logging.getLogger("beliefscope")


@dataclass(slots=True)
class Claimed:
    """All that one run claims. `run` has none of its content, and `through` is the last span that they rest on."""

    key: SubjectKey
    run: Run
    claims: list[Claim]
    through: int


class Claiming:
    def __init__(
        self, ledger: Ledger, reports: Mapping[str, Report], assemblies: Mapping[str, Assembly], ontology: Ontology
    ) -> None:
        self._ledger, self._reports, self._assemblies, self._ontology = ledger, reports, assemblies, ontology

    def of(self, head: Head, extracted: Mapping[int, ExtractedStep], even_if_none: bool) -> Claimed | None:
        """A run that claims nothing any more takes its earlier claims back."""
        run = self._ledger.run_of(head.run_id)
        is_claiming = bool(extracted) or makes_claims(run)
        if not run.identity.subject or not (is_claiming or even_if_none):
            return None
        try:
            claims = self._claims(run, extracted) if is_claiming else []
        except Exception:  # which mustn't cost the run its verdict
            _logger.exception("The claims of run %r could not be staged.", head.run_id)
            return None
        bare = replace(self._assemblies[head.run_id].read()[0], start=None, steps=[], end=None, judgements=[])
        return Claimed(
            SubjectKey(head.project, run.identity.subject), bare, claims, max(self._through, head.received_at)
        )

    def _claims(self, run: Run, extracted: Mapping[int, ExtractedStep]) -> list[Claim]:
        run_id, ledger, ontology = run.identity.run_id, self._ledger, self._ontology
        claims = list(declared_claims(ledger, run, self._shifts[run_id], self._quarantines, ontology))
        if extracted:
            declared = {ontology.resolve(claim.key)[0] for claim in claims}
            claims += extracted_claims(ledger, run, extracted, self._quarantines, ontology, declared)
        return list(map(Arrivals(self._assemblies[run_id]).dated, claims)) if claims else []

    @cached_property
    def _through(self) -> int:
        return max(each.last_received for each in self._assemblies.values())

    @cached_property
    def _quarantines(self) -> Quarantines:
        return Quarantines(self._ledger, self._reports.values())

    @cached_property
    def _shifts(self) -> defaultdict[str, list[Shift]]:
        shifts = defaultdict[str, list[Shift]](list)
        for shift in self._ledger.shifts:
            shifts[shift.run.identity.run_id].append(shift)
        return shifts
