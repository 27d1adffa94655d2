"""Keeps runs in memory as the collector would have got them, and judges guarded calls there."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from beliefscope.collector.guard.objections import verdict_on
from beliefscope.schemas.assembly import run_of
from beliefscope.schemas.belief import Belief
from beliefscope.schemas.ledger import LastingBelief, Voice
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Failure, Identity, Run
from beliefscope.schemas.wire import Part
from beliefscope.sdk._offline import Offline
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._settings import Settings
from beliefscope.sdk._spans import Envelope
from beliefscope.testing._examiner import Examiner


class InMemory(Offline):
    def __init__(self, settings: Settings, examiner: Examiner, allowed: Collection[str] | None = None) -> None:
        super().__init__(replace(settings, capture_content=True, disabled=False), allowed)
        self.examiner = examiner
        self.envelopes: list[Envelope] = []
        self._masked: list[tuple[Identity, Part]] = []
        self._reading = threading.RLock()

    def submit(self, envelope: Envelope, has_claims: bool = False) -> None:
        self.envelopes.append(envelope)

    def open_runs(self) -> list[Recorder]:
        return [run for run in list(Recorder.open_runs) if run.exporter is self]

    def runs(self, more: Iterable[Envelope] = ()) -> list[Run]:
        """In order of starting."""
        with self._reading:
            self._masked += map(self._mask, self.envelopes[len(self._masked) :])
            pairs = [*self._masked, *map(self._mask, more)]
        parts = defaultdict[Identity, list[Part]](list)
        for identity, part in pairs:
            parts[identity].append(part)
        return [run_of(identity, sorted(own, key=_began)) for identity, own in parts.items()]

    def objections(self, run: Recorder, unclosed: list[Envelope], call_id: str) -> list[Finding]:
        judged = [each for each in self.runs(unclosed) if each.identity.context == run.identity.context]
        own = next(each for each in judged if each.identity == run.identity)
        going = {each.identity.run_id for each in unclosed}
        verdict = verdict_on(judged, self.examiner.examine(judged, afresh=True).reports, own, call_id, going)
        if verdict.unjudged:
            raise LookupError(verdict.unjudged)
        return verdict.findings

    def masked(self, failure: Failure) -> Failure:
        with self._reading:
            return self.packer.masker.failure(failure) or failure

    def _mask(self, envelope: Envelope) -> tuple[Identity, Part]:
        return envelope.identity, self.packer.masker.part(envelope.part)


def as_recalled(belief: Belief, voice: Voice) -> LastingBelief:
    """No ledger has weighed it, so it has no evidence, and the confidence that it was stated with."""
    at, confidence = belief.stated_at or datetime.now(UTC), 1.0 if belief.confidence is None else belief.confidence
    held = LastingBelief(belief.key, belief.value, belief.kind, confidence, voice, belief.origin, at, at, [])
    return replace(held, expires_at=belief.expires_at, scope=belief.scope, critical=belief.critical)


def _began(part: Part) -> int:
    return getattr(part, "started", 0)
