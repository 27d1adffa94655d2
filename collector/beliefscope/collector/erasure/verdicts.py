"""Edits an erased subject out of what was said about the runs that stay: findings, reviews, replays and claims."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from beliefscope.collector.erasure.parts import Gone, Place, place_of
from beliefscope.collector.erasure.phrases import Scrubber
from beliefscope.collector.store.rows import ReviewRow
from beliefscope.collector.subjects.frozen import refused_if_erased
from beliefscope.schemas.belief import Json
from beliefscope.schemas.frozen import ERASED
from beliefscope.schemas.ledger import Claim, LedgerEntry
from beliefscope.schemas.report import Cause, Finding, JudgeGrounds, Report
from beliefscope.schemas.run import Frozen, Run

_SUMMARY = "This was found before an erasure, which took the words that told of it."


@dataclass(frozen=True, slots=True)
class Editor:
    """`places` are the erased parts of the runs that stay. `scrubber` knows what only the erased runs had, too."""

    scrubber: Scrubber
    gone: Gone
    places: Collection[Place]

    def frozen(self, run: Run, report: Report, together: Sequence[Run]) -> Frozen:
        """It is stored and exported with the run, so it quotes no other subject's run either."""
        others = {each.identity.run_id for each in together if each.identity.subject != run.identity.subject}
        findings = tuple(asdict(self._finding(each, others)) for each in report.findings)
        # A call that is yet to come in the open step was chosen in the one before, where its finding would lie.
        return Frozen(min([*run.gaps, run.step_count if run.end else max(run.step_count - 2, 0)]), findings)

    def review(self, review: ReviewRow, findings: Mapping[str, Finding]) -> ReviewRow:
        """A note on an erased part may tell of it in any words. `findings` are the frozen ones, by id."""
        is_on_erased = (review.run_id, review.step, review.target) in self.places
        is_on_erased |= (found := findings.get(review.target)) is not None and found.before == found.after == ERASED
        return review._replace(note=review.note and (ERASED if is_on_erased else self.scrubber.text(review.note)))

    def replay(self, body: str) -> str:
        """It keeps its verdict, and loses its trials."""
        replay, text = json.loads(body), self.scrubber.text
        for each in replay.get("suspects", ()):
            is_erased = (
                each["run_id"] in self.gone.runs or (each["run_id"], each["step"], each["call_id"]) in self.places
            )
            if is_erased or any(text(each[name]) != each[name] for name in ("before", "after")):
                each["before"] = each["after"] = replay["reason"] = ERASED
                replay["notes"] = []
        replay |= {name: text(replay[name]) for name in ("reason", "check") if replay.get(name)}
        replay |= {"notes": [*map(text, replay.get("notes", ()))], "control_run_id": None, "changed_run_id": None}
        return body if replay == json.loads(body) else json.dumps(replay)

    def entry(self, entry: LedgerEntry, findings: Mapping[str, Finding]) -> LedgerEntry:
        """A claim keeps its voice, and its quarantine."""
        if not isinstance(entry, Claim):
            return replace(entry, note=self.scrubber.text(entry.note))
        said = replace(entry, key=self.scrubber.text(entry.key), value=self.scrubber.value(entry.value))
        edited = replace(said, cause=entry.cause and self._cause(entry.cause))
        if held := entry.quarantine:
            is_wordless = held.finding in findings and findings[held.finding].summary == _SUMMARY
            if is_wordless or held.run_id in self.gone.runs or self.scrubber.text(held.summary) != held.summary:
                edited = replace(edited, quarantine=replace(held, summary=""))
        return edited if said == entry else refused_if_erased(edited)

    def _finding(self, finding: Finding, others: Collection[str]) -> Finding:
        text, cause = self.scrubber.text, finding.cause
        before, after = self._values(finding, others)
        edited = replace(
            finding,
            belief=text(finding.belief),
            before=before,
            after=after,
            summary=text(finding.summary),
            cause=cause and self._cause(cause, others, ERASED * self._is_erased(cause)),
            judge=finding.judge and self._grounds(finding.judge, cause, others),
        )
        reached = (each for each in finding.contaminated if each.run_id not in self.gone.runs)
        return replace(
            edited,
            summary=finding.summary if edited == finding else _SUMMARY,
            candidates=[each for each in finding.candidates if self._cause(each, others) == each],
            contaminated=[replace(each, name=text(each.name), via=each.via and text(each.via)) for each in reached],
            recovered=finding.recovered and replace(finding.recovered, how=text(finding.recovered.how)),
        )

    def _grounds(self, grounds: JudgeGrounds, cause: Cause | None, others: Collection[str]) -> JudgeGrounds:
        """The judge has read the whole conversation, and may tell of an erased part or another subject in any words."""
        text = self.scrubber.text
        if cause and self._is_erased(cause):
            return JudgeGrounds(ERASED, ERASED)
        if others or any(text(each) != each for each in (grounds.quote, grounds.why, grounds.sum or "")):
            return JudgeGrounds(text(grounds.quote), ERASED)
        return grounds

    def _values(self, finding: Finding, others: Collection[str]) -> tuple[Json, Json]:
        if finding.cause and self._is_erased(finding.cause):
            return ERASED, ERASED
        if finding.cause and finding.cause.run_id in others:
            return None, None
        return self.scrubber.value(finding.before), self.scrubber.value(finding.after)

    def _cause(self, cause: Cause, others: Collection[str] = (), instead: str = "") -> Cause:
        is_barred = self._is_erased(cause) or cause.run_id in others
        if is_barred or any(self.scrubber.value(each) != each for each in (cause.quote, cause.why)):
            return replace(cause, quote=instead, start=0, end=0, why="")
        return cause

    def _is_erased(self, cause: Cause) -> bool:
        return cause.run_id in self.gone.runs or place_of(cause) in self.places
