"""A result refutes a hypothesis, and the agent goes on acting on it. The kind is `ignored`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import Blame
from beliefscope.collector.analysis.blame.suspicion import Suspicion, deed_of, shown, source_of
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Shift, after_position
from beliefscope.collector.analysis.ledger.evidence import quoted
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.meaning import Meaning, meaning_of
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, may_write
from beliefscope.collector.analysis.text.terms import Terms, gist, is_sentence, leaves, terms_of, words
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.report import Tier

_READ = 64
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


def detect(ledger: Ledger) -> Iterator[Suspicion]:
    for shift in ledger.shifts:
        if shift.after and shift.after.kind == "hypothesis" and shift.old != shift.new:
            for item in shift.gained[:8]:
                if suspicion := _acted_on_anyway(ledger, shift, item):
                    yield suspicion


def _acted_on_anyway(ledger: Ledger, shift: Shift, item: Json) -> Suspicion | None:
    stated = _statement(shift, item)
    said = meaning_of(stated)
    claim = replace(said, topic=said.topic - _HEDGES)
    if not claim.topic:
        return None
    until, refuting = _held_until(shift, item), None
    for event in islice(after_position(ledger.events, shift.at), 4 * _READ):
        if event.at >= until or ledger.last_gap(event.at) > shift.at:
            break
        if isinstance(event, Entry) and not refuting and not (event.from_user or event.standing == "untrusted"):
            refuting = _refutation(ledger, event, claim, item)
        elif refuting and _acts_on(event, claim, refuting[0]):
            entry, span, tier = refuting
            cause = quoted(entry, *span, "It is the first result to speak against the hypothesis.")
            held = shown(item if isinstance(item, str) else " ".join(stated))
            summary = (
                f"At step {event.step}, the agent {deed_of(event)} on the hypothesis {held}, "
                f"though {source_of(cause, event)} had refuted it."
            )
            assert shift.after
            origin, value = shift.after.origin, shift.new
            return Suspicion(
                "ignored", event, shift.key, origin, value, value, 0.65, summary, Blame(cause), shift, tier=tier
            )
    return None


def _statement(shift: Shift, item: Json) -> Terms:
    """A hypothesis is a text, or a key with a flag or a likelihood."""
    if isinstance(item, bool | float | int):
        return name_words(shift.key.rpartition(".")[2]) if item >= 0.5 else ()
    texts = [leaf for _, leaf in leaves(item) if isinstance(leaf, str)]
    return terms_of(max(texts, key=len, default=""))[:40]


def _held_until(shift: Shift, item: Json) -> int:
    """Until it is dropped, or the agent's confidence in it falls."""
    later = shift
    for _ in range(_READ):
        if not later.following:
            return later.until
        was, later = later.after.confidence if later.after else None, later.following
        now = later.after.confidence if later.after else None
        held = later.new == shift.new or (isinstance(later.new, list) and item in later.new)
        if not held or (was is not None and now is not None and now < was):
            break
    return later.at


def _refutation(ledger: Ledger, entry: Entry, claim: Meaning, item: Json) -> tuple[Entry, tuple[int, int], Tier] | None:
    asked = meaning_of(entry.asked + name_words(entry.source)).topic
    near = []
    for span, said in entry.clauses[:200]:
        shared = claim.topic & said.topic
        about = len(claim.topic & (said.topic | asked)) >= max(len(claim.topic) / 2, min(2, len(claim.topic)))
        denied = said.opposes(claim) and len(shared) >= max(2, 0.7 * len(claim.topic - (asked - shared)))
        fine = (
            claim.topic & _FAULTS
            and said.topic & _FINE
            and not said.denies
            and claim.topic - _FAULTS <= said.topic | asked
        )
        if denied or fine or (about and _REFUTES.search(entry.plain, *span)):
            return entry, span, "rules"
        near += [span] * (len(shared) >= 2)
    if ledger.judge and is_sentence(item) and near:
        relations = ledger.judge(item, tuple(entry.plain[start:end].strip() for start, end in near[:4]))
        for span, relation in zip(near, relations or (), strict=False):
            if relation == "contradicts":
                return entry, span, "semantic"
    return None


def _acts_on(event: Event, claim: Meaning, refuting: Entry) -> bool:
    """A write or an answer about the hypothesis. Looking into it further is no fault, nor is saying that it fell."""
    if isinstance(event, Answer):
        text, needed = terms_of(event.value), max(len(claim.topic) * 0.6, 1)
    elif isinstance(event, Action) and (may_write(event.call) or acts_of_tool(event.call) == {"run"}):
        if event.call.tool == refuting.source or (event.run is refuting.run and event.call.step <= refuting.step):
            return False
        text, needed = name_words(event.call.tool) + event.terms, max(len(claim.topic) / 3, 1)
    else:
        return False
    said = meaning_of(text[:200])
    return len(said.topic & claim.topic) >= needed and not said.opposes(claim) and not _REFUTES.search(" ".join(text))
