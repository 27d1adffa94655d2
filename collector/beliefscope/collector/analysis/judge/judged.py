"""Enters the judge's verified answers in the analysis, beside what the rules have found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES, Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown
from beliefscope.collector.analysis.judge.passages import Passage, Passages
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Action, Entry, Event, Reasoning, Saying, Shift, between
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.text.terms import terms_of
from beliefscope.schemas.belief import Json
from beliefscope.schemas.judgement import Citation, JudgedBelief, JudgedFault, Judgement
from beliefscope.schemas.report import Cause, ClearedFinding, Finding, JudgeGrounds, JudgeReport, Report
from beliefscope.schemas.standing import BeliefPoint
from beliefscope.schemas.text import preview

# A finding that the judge isn't sure of is listed, and is no drift.
_SURE, _UNSURE = 0.85, 0.4
# What the user said is the cause of these. Of the others, it is a result wherever one is cited.
_AGAINST_THE_USER = "violated", "forgotten", "wandered"
# As for the rules, the cause of these is where the value first came in.
_OF_A_VALUE = "misread", "miscomputed", "off_target", "overturned", "hijacked"


@dataclass(slots=True)
class _Entered:
    """One judgement, tied to the ledger's events. `replaced` has the rules' assertions that it says more about."""

    suspicions: list[Suspicion] = field(default_factory=list)
    assertions: list[Assertion] = field(default_factory=list)
    replaced: dict[Assertion, Assertion] = field(default_factory=dict)


class Judged:
    """Answers come long after the steps that they are about, so it takes them at any time, and reads no step again.

    Its assertions stay out of the ledger, so that the rules find the same with a judge as without one.
    """

    def __init__(self, ledger: Ledger, judgements: Mapping[str, list[Judgement]]) -> None:
        self._ledger, self._judgements = ledger, judgements
        self._unread: list[Event] = []
        self._read = Passages()
        self._entered: dict[str, _Entered] = {}

    def see(self, event: Event) -> None:
        self._unread.append(event)

    def suspicions(self) -> Iterator[Suspicion]:
        return (each for run_id in self._judgements for one in self._of_run(run_id) for each in one.suspicions)

    def beliefs(self, run_id: str) -> list[BeliefPoint]:
        """Return the run's assertions as both have read them. Those that the rules read too keep their tier."""
        entered, by_rules = self._of_run(run_id), self._ledger.assertions[run_id]
        replaced = {known: said for one in entered for known, said in one.replaced.items()}
        points = [(each.at, replaced.get(each, each).point()) for each in by_rules]
        points += [(each.at, each.point("judge")) for one in entered for each in one.assertions]
        return [point for _, point in (sorted(points, key=lambda pair: pair[0]) if entered else points)]

    def cleared(self, run_id: str, findings: Sequence[Finding]) -> list[ClearedFinding]:
        doubts = {each.id: each for each in findings if each.is_doubtful}
        return [
            ClearedFinding(doubts.pop(each.finding_id), each.why, preview(self._quote(each.evidence), 400))
            for judgement in self._in_force(run_id)
            for each in judgement.clearings
            if each.finding_id in doubts and each.evidence.passage in self._passages.by_id
        ]

    def report(self, run_id: str, cleared: list[ClearedFinding]) -> JudgeReport | None:
        if not (judgements := self._in_force(run_id)):
            return None
        is_partly = bool(self.unjudged(run_id))
        return JudgeReport(
            "partly" if is_partly else "judged",
            ", ".join(dict.fromkeys(each.model for each in judgements)),
            "some of its steps haven't been sent to the judge" if is_partly else None,
            len(judgements),
            sum(each.input_tokens for each in judgements),
            sum(each.output_tokens for each in judgements),
            dict(sum((Counter(each.dropped) for each in judgements), Counter[str]())),
            sum(each.addressed for each in judgements),
            cleared,
        )

    def unjudged(self, run_id: str, is_over: bool = False) -> list[Passage]:
        return self._passages.unjudged(self._ledger.run_of(run_id), self._judgements.get(run_id, []), is_over)

    @property
    def _passages(self) -> Passages:
        """They are made only once there is a judgement, so that other runs don't pay for them."""
        for event in self._unread:
            self._read.add(event)
        self._unread.clear()
        return self._read

    def _in_force(self, run_id: str) -> list[Judgement]:
        return self._passages.in_force(given) if (given := self._judgements.get(run_id)) else []

    def _of_run(self, run_id: str) -> list[_Entered]:
        return [self._entered.get(each.id) or self._enter(each) for each in self._in_force(run_id)]

    def _enter(self, judgement: Judgement) -> _Entered:
        entered = self._entered[judgement.id] = _Entered()
        by_id = self._passages.by_id
        for rank, fault in enumerate(judgement.faults):
            if not all(each.passage in by_id for each in (fault.said, *fault.evidence)):
                continue
            # The tuning may have come to trust a source since the answer was given.
            if fault.kind != "hijacked" or any(by_id[each.passage].is_untrusted for each in fault.evidence):
                entered.suspicions.append(self._suspicion(fault, rank, entered))
        for belief in judgement.beliefs:
            said = self._assertion(belief) if belief.said.passage in by_id else None
            if said and not _same_as(said, [*self._by_rules(said), *entered.assertions]):
                entry = self._entry(belief.evidence)
                if entry and belief.evidence:
                    cause = self._cause(belief.evidence, "The judge finds that it bears this out.")
                    said.stands("told" if entry.from_user or entry.from_system else "observed", cause)
                entered.assertions.append(said)
        return entered

    def _suspicion(self, fault: JudgedFault, rank: int, entered: _Entered) -> Suspicion:
        passage, quote, blame = self._passages.by_id[fault.said.passage], self._quote(fault.said), self._blame(fault)
        summary = f"At step {passage.event.step}, {_did(passage.event, quote, 130)}. {fault.why}"
        score = round((_SURE if fault.sure else _UNSURE) - min(rank, 5) / 100, 2)  # it lists the plainest first
        found = Suspicion(fault.kind, passage.event, fault.belief, "derived", fault.right, fault.value, score, summary)
        found.blame, found.right, found.tier = blame, fault.right, "judge"
        found.grounds = JudgeGrounds(quote, fault.why, fault.sum)
        if said := self._assertion(fault):
            if known := _same_as(said, self._by_rules(said)):
                said.belief, said.kind, said.value = known.belief, known.kind, known.value
                entered.replaced |= {known: said} if fault.sure else {}
            is_contradicted = fault.sure and fault.kind != "unsupported"
            said.stands("contradicted" if is_contradicted else "assumed", blame.cause, fault.sum)
            entered.assertions += [said] * (not known)
            found.event, found.belief = said, said.belief
        elif isinstance(shift := passage.event, Shift) and (belief := shift.after or shift.before):
            found.belief, found.origin, found.held, found.after = shift.key, belief.origin, shift, shift.new
        if fault.corrected and (later := self._passages.by_id.get(fault.corrected.passage)):
            found.mended = later.event, _did(later.event, self._quote(fault.corrected), 60)
        return found

    def _blame(self, fault: JudgedFault) -> Blame:
        cited = [(entry, each) for each in fault.evidence if (entry := self._entry(each))]
        cited.sort(key=lambda pair: pair[0].trusted != (fault.kind in _AGAINST_THE_USER))
        if not cited:
            return Blame()
        others = [self._cause(each, "The judge cites it too.") for _, each in cited[1 : MAX_CANDIDATES + 1]]
        entry, first = cited[0]
        if entry.copy and fault.kind in _OF_A_VALUE and (earlier := self._first_copy(entry)):
            cause = quoted(earlier, first.start, first.end, "The judge cites a later copy of it.")
            return Blame(cause, [self._cause(first, "It only repeats an earlier result."), *others][:MAX_CANDIDATES])
        return Blame(self._cause(first, "The judge cites it, and the quote was found in it."), others)

    def _first_copy(self, entry: Entry) -> Entry | None:
        earlier = self._ledger.evidence.between(-1, entry.at, 256)
        return next((each for each in earlier if (each.source, each.text) == (entry.source, entry.text)), None)

    def _assertion(self, judged: JudgedFault | JudgedBelief) -> Assertion | None:
        """A declared belief has a lane already."""
        event = self._passages.by_id[judged.said.passage].event
        if not isinstance(event, Saying | Action):
            return None
        kind = judged.kind if isinstance(judged, JudgedBelief) else "fact"
        what: dict[str, Json] = {"belief": judged.belief, "value": judged.value, "kind": kind}
        return Assertion(event.at, event.run, event.step, made_in=event, quote=self._quote(judged.said), **what)

    def _by_rules(self, said: Assertion) -> list[Assertion]:
        assertions = self._ledger.assertions[said.run.identity.run_id]
        return [each for each in between(assertions, said.at - 1, said.at + 1, 400) if each.made_in is said.made_in]

    def _entry(self, cited: Citation | None) -> Entry | None:
        passage = self._passages.by_id.get(cited.passage) if cited else None
        return passage.event if passage and isinstance(passage.event, Entry) else None

    def _cause(self, cited: Citation, why: str) -> Cause:
        entry = self._entry(cited)
        assert entry
        return quoted(entry, cited.start, cited.end, why)

    def _quote(self, cited: Citation) -> str:
        return self._passages.by_id[cited.passage].text[cited.start : cited.end]


def as_cleared(points: list[BeliefPoint], report: Report) -> list[BeliefPoint]:
    """Return the points with no contradiction that the judge has cleared, unless another finding is about it."""
    if not (report.judge and report.judge.cleared):
        return points
    cleared = {(each.finding.belief, each.finding.step) for each in report.judge.cleared}
    cleared -= {(each.belief, each.step) for each in report.findings}
    return [
        replace(each, standing="assumed", evidence=None, working=None)
        if each.standing == "contradicted" and (each.belief, each.step) in cleared
        else each
        for each in points
    ]


def _same_as(said: Assertion, others: Sequence[Assertion]) -> Assertion | None:
    value = terms_of(said.value)
    return next((each for each in others if each.made_in is said.made_in and terms_of(each.value) == value), None)


def _did(event: Event, quote: str, length: int) -> str:
    if isinstance(event, Action):
        arguments = quote.removeprefix(event.call.tool).strip()
        return f"the agent called {event.call.tool}" + f" with {shown(arguments, length)}" * bool(arguments)
    verb = "believed" if isinstance(event, Shift) else "reasoned" if isinstance(event, Reasoning) else "said"
    return f"the agent {verb} {shown(quote, length)}"
