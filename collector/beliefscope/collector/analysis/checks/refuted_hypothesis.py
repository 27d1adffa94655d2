"""A result refutes a hypothesis, and the agent goes on acting on it. The kind is `ignored`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Shift
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.meaning import Meaning, meaning_of
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, may_write
from beliefscope.collector.analysis.text.terms import Terms, gist, is_sentence, leaves, terms_of, words
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.report import Tier

_EVENTS_READ = 256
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


@dataclass(slots=True)
class _Hypothesis:
    """`latest` is the last shift of its key that has been looked at."""

    shift: Shift
    item: Json
    meaning: Meaning
    latest: Shift
    events_left: int = _EVENTS_READ
    refutation: tuple[Entry, tuple[int, int], Tier] | None = None

    def is_held(self) -> bool:
        """Until it is dropped, or the agent's confidence in it falls."""
        while later := self.latest.following:
            was, now = (each.after.confidence if each.after else None for each in (self.latest, later))
            held = later.new == self.shift.new or (isinstance(later.new, list) and self.item in later.new)
            if not held or (was is not None and now is not None and now < was):
                return False
            self.latest = later
        return True


class RefutedHypothesis(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._open: list[_Hypothesis] = []

    def see(self, event: Event) -> Iterator[Suspicion]:
        if not isinstance(event, Entry | Action | Shift | Answer):
            return
        gap = self.ledger.last_gap(event.at) if self._open else -1
        self._open = [each for each in self._open if each.events_left and gap < each.shift.at and each.is_held()]
        for each in self._open:
            each.events_left -= event.at > each.shift.at
            if each.refutation and _acts_on(event, each.meaning, each.refutation[0]):
                each.events_left = 0
                yield _suspicion(each.shift, each.item, event, *each.refutation)
            elif isinstance(event, Entry) and not (each.refutation or event.from_user or event.standing == "untrusted"):
                each.refutation = _refutation(self.ledger, event, each.meaning, each.item)
        if isinstance(event, Shift) and event.after and event.after.kind == "hypothesis" and event.old != event.new:
            for item in event.gained[:8]:
                said = meaning_of(_statement(event, item))
                if topic := said.topic - _HEDGES:
                    self._open.append(_Hypothesis(event, item, replace(said, topic=topic), event))


def _suspicion(shift: Shift, item: Json, event: Event, entry: Entry, span: tuple[int, int], tier: Tier) -> Suspicion:
    assert shift.after
    cause = quoted(entry, *span, "It is the first result to speak against the hypothesis.")
    held = shown(item if isinstance(item, str) else " ".join(_statement(shift, item)))
    summary = (
        f"At step {event.step}, the agent {deed_of(event)} on the hypothesis {held}, "
        f"though {source_of(cause, event)} had refuted it."
    )
    origin, value = shift.after.origin, shift.new
    return Suspicion("ignored", event, shift.key, origin, value, value, 0.65, summary, Blame(cause), shift, tier=tier)


def _statement(shift: Shift, item: Json) -> Terms:
    """A hypothesis is a text, or a key with a flag or a likelihood."""
    if isinstance(item, bool | float | int):
        return name_words(shift.key.rpartition(".")[2]) if item >= 0.5 else ()
    texts = [leaf for _, leaf in leaves(item) if isinstance(leaf, str)]
    return terms_of(max(texts, key=len, default=""))[:40]


def _refutation(ledger: Ledger, entry: Entry, held: Meaning, item: Json) -> tuple[Entry, tuple[int, int], Tier] | None:
    asked = meaning_of(entry.asked + name_words(entry.source)).topic
    near = []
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
            return entry, span, "rules"
        near += [span] * (len(shared) >= 2)
    if ledger.entailment and is_sentence(item) and near:
        relations = ledger.entailment(item, tuple(entry.plain[start:end].strip() for start, end in near[:4]))
        for span, relation in zip(near, relations or (), strict=False):
            if relation == "contradicts":
                return entry, span, "semantic"
    return None


def _acts_on(event: Event, held: Meaning, refuting: Entry) -> bool:
    """A write or an answer about the hypothesis. Looking into it further is no fault, nor is saying that it fell."""
    if isinstance(event, Answer):
        text, needed = terms_of(event.value), max(len(held.topic) * 0.6, 1)
    elif isinstance(event, Action) and (may_write(event.call) or acts_of_tool(event.call) == {"run"}):
        if event.call.tool == refuting.source or (event.run is refuting.run and event.call.step <= refuting.step):
            return False
        text, needed = name_words(event.call.tool) + event.terms, max(len(held.topic) / 3, 1)
    else:
        return False
    said = meaning_of(text[:200])
    return len(said.topic & held.topic) >= needed and not said.opposes(held) and not _REFUTES.search(" ".join(text))
