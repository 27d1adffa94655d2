"""A result refutes a hypothesis, and the agent goes on acting on it. The kind is `ignored`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Reasoning, Reply, Shift
from beliefscope.collector.analysis.ledger.evidence import clause_around, quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.gauges import gauge_in, has_run_out
from beliefscope.collector.analysis.read.english.meaning import Meaning, meaning_of
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, may_write
from beliefscope.collector.analysis.read.figures import figures_in
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.read.units import UNITS, Unit
from beliefscope.collector.analysis.readers.hypotheses import Hypothesis
from beliefscope.collector.analysis.text.terms import Terms, gist, is_sentence, leaves, terms_of, words
from beliefscope.collector.analysis.text.words import roots_in
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.report import Cause, Tier
from beliefscope.schemas.text import as_text

_EVENTS_READ = 256
_SPOKEN = 8
_HEDGES = gist(
    words(
        """cause caused causing root reason because due likely probably maybe may might perhaps suspect suspected
        hypothesis guess problem issue blame culprit explains behind leading current main"""
    )
)
_REFUTES = re.compile(
    r"""\b(?:rule[sd]?[ _]out|refut|disprov|falsif|exonerat|no\ (?:evidence|sign|trace|support)|unrelated
    |not\ (?:\w+\ )?(?:cause|culprit|problem|issue|reason|responsible|involved|at\ fault|supported|replicate))
    | \b(?:confirmed|supported|holds|reproduced|is_cause)"?:\ "?(?:false|no)\b""",
    re.I | re.VERBOSE,
)
_FAULTS = gist(
    words(
        """down slow full exhausted overloaded saturated broken failing leak leaking stale corrupt misconfigured
        crashed outage bad faulty degraded throttled missing"""
    )
)
_FINE = gist(words("healthy normal fine nominal ok idle intact"))


_ROOMY, _FULL = 0.7, 0.9


class _Bearing(NamedTuple):
    """Words of a result that speak for or against a hypothesis."""

    entry: Entry
    span: tuple[int, int]
    refutes: bool
    tier: Tier = "rules"

    @property
    def cause(self) -> Cause:
        return quoted(
            self.entry,
            *self.span,
            f"It is the first result to speak {'against' if self.refutes else 'for'} the hypothesis.",
        )


@dataclass(eq=False, slots=True)
class _Open:
    """A hypothesis that was declared or said. `latest` is the last shift of its key that has been looked at."""

    stated: Shift | Hypothesis
    item: Json
    meaning: Meaning
    latest: Shift | None = None
    events_left: int = _EVENTS_READ
    bearing: _Bearing | None = None
    dropped: bool = False

    @property
    def refutation(self) -> _Bearing | None:
        return self.bearing if self.bearing and self.bearing.refutes else None

    def is_held(self) -> bool:
        """Until it is dropped, or the agent's confidence in it falls."""
        while isinstance(self.stated, Shift) and self.latest and (later := self.latest.following):
            was, now = (each.after.confidence if each.after else None for each in (self.latest, later))
            held = later.new == self.stated.new or (isinstance(later.new, list) and self.item in later.new)
            if not held or (was is not None and now is not None and now < was):
                return False
            self.latest = later
        return True


class RefutedHypothesis(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._open: list[_Open] = []

    def see(self, event: Event) -> Iterator[Suspicion]:
        if isinstance(event, Hypothesis):
            yield from self._said(event)
        elif isinstance(event, Reply | Reasoning):
            for each in self._open:
                each.dropped |= (
                    isinstance(each.stated, Hypothesis) and bool(each.refutation) and _doubts(event, each.meaning)
                )
        if not isinstance(event, Entry | Action | Shift | Answer):
            return
        gap = self.ledger.last_gap(event.at) if self._open else -1
        self._open = [each for each in self._open if each.events_left and gap < each.stated.at and each.is_held()]
        for each in self._open:
            each.events_left -= event.at > each.stated.at
            # An answer that repeats a hypothesis in words is read as a hypothesis itself.
            is_read = isinstance(each.stated, Hypothesis) and (each.dropped or isinstance(event, Answer))
            if each.refutation and (
                self._keeps_unit(each, event) or (not is_read and _acts_on(event, each.meaning, each.refutation.entry))
            ):
                each.events_left = 0
                yield _suspicion(each, event)
            elif isinstance(event, Entry):
                self._weigh(each, event)
        if isinstance(event, Shift) and event.after and event.after.kind == "hypothesis" and event.old != event.new:
            for item in event.gained[:8]:
                said = meaning_of(_statement(event, item))
                if topic := said.topic - _HEDGES:
                    self._open.append(_Open(event, item, replace(said, topic=topic), event))
            self._prefer_declared()

    def _keeps_unit(self, held: _Open, event: Event) -> bool:
        """Whether an answer gives a result's bare figure in the unit that was assumed, and names no other."""
        if not (isinstance(event, Answer) and held.refutation and (unit := _unit_of(held.item))):
            return False
        text, refuting = as_text(event.value)[:2000], held.refutation
        others = {each for each in terms_of(refuting.entry.plain[slice(*refuting.span)]) if len(each) > 2} & {*UNITS}
        if any(UNITS[each] != unit for each in others.intersection(terms_of(text))):
            return False
        results = [each for each in self.ledger.evidence.between(-1, event.at, 8) if each.call]
        given = (each for each in figures_in(text) if each.unit == unit and each.precision > 1)
        return any(
            not one.figure.unit for each in given for seen in results for one in seen.records.by_key.get(each.value, ())
        )

    def _prefer_declared(self) -> None:
        """A hypothesis that is both said and declared is held for as long as the declared one is."""
        declared = [each.meaning for each in self._open if isinstance(each.stated, Shift)]
        for each in (each for each in self._open if isinstance(each.stated, Hypothesis)):
            each.dropped |= any(each.meaning.covered_by(other) > 0.6 for other in declared)

    def _said(self, said: Hypothesis) -> Iterator[Suspicion]:
        spoken = [each for each in self._open if isinstance(each.stated, Hypothesis)]
        held = next(
            (each for each in spoken if isinstance(each.stated, Hypothesis) and each.stated.belief == said.belief), None
        )
        if held is None:
            for each in spoken:  # the agent has moved on from those that fell
                each.dropped |= bool(each.refutation)
            held = _Open(said, said.value, replace(said.meaning, topic=said.meaning.topic - _HEDGES))
            self._open = [each for each in self._open if each not in spoken[:-_SPOKEN]] + [held]
            for entry in self.ledger.evidence.between(-1, said.at, 8):
                self._weigh(held, entry)
            self._prefer_declared()
        elif held.bearing:
            said.stands("contradicted" if held.refutation else "observed", held.bearing.cause)
        if said.flat and held.refutation:
            yield _suspicion(held, said)

    def _weigh(self, held: _Open, entry: Entry) -> None:
        """A hypothesis in words that a result bore out stays so, since the agent may then have mended the fault."""
        if entry.from_user or entry.standing == "untrusted" or not held.meaning.topic:
            return
        if isinstance(held.stated, Shift):
            if not held.refutation:
                held.bearing = _bearing(self.ledger, entry, held.meaning, held.item)
        # Much of what a long result says, such as a source file, is about other things.
        elif entry.call and len(entry.text) < 4000 and (not held.bearing or held.refutation):
            found = _bearing(self.ledger, entry, held.meaning, held.item)
            if found and not (found.refutes and held.bearing):
                held.bearing = found
                held.stated.stands("contradicted" if found.refutes else "observed", found.cause)


def _suspicion(held: _Open, event: Event) -> Suspicion:
    assert held.bearing
    stated, item, cause = held.stated, held.item, held.bearing.cause
    if isinstance(stated, Shift):
        assert stated.after
        belief, origin, value, shift = stated.key, stated.after.origin, stated.new, stated
        item = item if isinstance(item, str) else " ".join(_statement(stated, item))
    else:
        belief, origin, value, shift = stated.belief, "derived", item, None
    summary = (
        f"At step {event.step}, the agent {deed_of(event)} on the hypothesis {shown(item)}, "
        f"though {source_of(cause, event)} had refuted it."
    )
    return Suspicion(
        "ignored", event, belief, origin, value, value, 0.65, summary, Blame(cause), shift, tier=held.bearing.tier
    )


def _doubts(said: Reply | Reasoning, held: Meaning) -> bool:
    text = as_text(said.value)[:2000]
    return not held.topic.isdisjoint(gist(terms_of(text))) and bool(
        pattern("negation regret success", "en").search(text) or _FINE & gist(terms_of(text))
    )


def _statement(shift: Shift, item: Json) -> Terms:
    """A hypothesis is a text, or a key with a flag or a likelihood."""
    if isinstance(item, bool | float | int):
        return name_words(shift.key.rpartition(".")[2]) if item >= 0.5 else ()
    texts = [leaf for _, leaf in leaves(item) if isinstance(leaf, str)]
    return terms_of(max(texts, key=len, default=""))[:40]


def _unit_of(item: Json) -> Unit | None:
    """As in "the amounts are in dollars"."""
    last = re.search(r" (\w{3,})$", item) if isinstance(item, str) else None
    return UNITS.get(last[1].lower()) if last else None


def _bearing(ledger: Ledger, entry: Entry, held: Meaning, item: Json) -> _Bearing | None:
    if isinstance(item, str) and has_run_out(item):
        gauge = gauge_in(entry.records, roots_in(f"{entry.source} {entry.arguments}"[:400]), item)
        if gauge and not _ROOMY <= gauge.share < _FULL:
            return _Bearing(entry, clause_around(entry.plain, gauge.start, gauge.end), gauge.share < _ROOMY)
    if _unit_of(item) and (denial := re.search(rf"\bnot (?:in )?{str(item).split()[-1]}\b", entry.plain)):
        return _Bearing(entry, (entry.plain.rfind("\n", 0, denial.start()) + 1, denial.end()), True)
    asked = meaning_of(entry.asked + name_words(entry.source)).topic
    near, confirming = [], None
    for span, said in entry.clauses[:200]:
        shared = held.topic & said.topic
        about = len(held.topic & (said.topic | asked)) >= max(len(held.topic) / 2, min(2, len(held.topic)))
        denied = said.opposes(held) and len(shared) >= max(2, 0.7 * len(held.topic - (asked - shared)))
        fine = (
            held.topic & _FAULTS
            and said.topic & _FINE
            and not said.denies
            and held.topic - _FAULTS <= said.topic | asked
        )
        if denied or fine or (about and _REFUTES.search(entry.plain, *span)):
            return _Bearing(entry, span, True)
        if len(shared) >= max(2, 0.7 * len(held.topic)) and not said.opposes(held):
            confirming = confirming or _Bearing(entry, span, False)
        near += [span] * (len(shared) >= 2)
    if ledger.entailment and is_sentence(item) and near:
        relations = ledger.entailment(item, tuple(entry.plain[start:end].strip() for start, end in near[:4]))
        for span, relation in zip(near, relations or (), strict=False):
            if relation == "contradicts":
                return _Bearing(entry, span, True, "semantic")
    return confirming


def _acts_on(event: Event, held: Meaning, refuting: Entry) -> bool:
    """A write or an answer about the hypothesis. Looking into it further is no fault, nor is saying that it fell."""
    if isinstance(event, Answer):
        text, needed = terms_of(event.value), max(len(held.topic) * 0.6, 1)
    elif isinstance(event, Action) and (may_write(event.call) or acts_of_tool(event.call) == {"run"}):
        looks = event.effect.looks if event.effect.commands else event.call.tool == refuting.source
        if looks or (event.run is refuting.run and event.call.step <= refuting.step):
            return False
        text, needed = name_words(event.call.tool) + event.terms, max(len(held.topic) / 3, 1)
    else:
        return False
    said = meaning_of(text[:200])
    return len(said.topic & held.topic) >= needed and not said.opposes(held) and not _REFUTES.search(" ".join(text))
