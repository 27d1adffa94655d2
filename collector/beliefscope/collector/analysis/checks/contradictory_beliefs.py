"""A new belief contradicts one under another key, or another item of its list. It takes the text models.

The kind follows from where the new one came from.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from beliefscope.collector.analysis.blame.attribution import blame, origins
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event, Mind, Shift, position
from beliefscope.collector.analysis.ledger.evidence import Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.sources import recency, same_source, same_thing
from beliefscope.collector.analysis.read.english.change import HAS_ONE, MANY_AT_ONCE
from beliefscope.collector.analysis.read.english.meaning import meaning_of, specifics
from beliefscope.collector.analysis.read.english.names import remembers, walks
from beliefscope.collector.analysis.read.entailment import Entailment
from beliefscope.collector.analysis.text.terms import gist, is_sentence, leaves, terms_of, words
from beliefscope.schemas.belief import Json

MAX_COMPARED = 256
_TEXTS = words("text content memory value fact")
_LONGEST = 400
# An agent may take a step or two to drop what a new belief replaces.
_GRACE = 2
_CLASHES_KEPT = 4


class ContradictoryBeliefs(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._held = defaultdict[Mind, dict[tuple[str, str], Shift]](dict)
        # For each new sentence, those that it contradicts. The agent may yet drop one in time.
        self._clashes: list[tuple[Shift, list[tuple[Shift, Suspicion]]]] = []

    def see(self, event: Event) -> Iterable[Suspicion]:
        if not (self.ledger.entailment and isinstance(event, Shift) and _is_fact(event)):
            return ()
        memory, now = self._held[event.mind], _sentences(event.new)
        for text in _sentences(event.old).keys() - now.keys():
            memory.pop((event.key, text), None)
        for text in [each for each in now if (event.key, each) not in memory]:
            held = [(other, earlier) for (_, other), earlier in islice(reversed(memory.items()), MAX_COMPARED)]
            memory[event.key, text] = event
            if held and not (event.given and held[0][1].at == event.at):
                clashes = list(islice(_clashes(self.ledger, self.ledger.entailment, event, text, held), _CLASHES_KEPT))
                self._clashes += [(event, clashes)] if clashes else []
        return ()

    def pending(self) -> Iterator[Suspicion]:
        for shift, clashes in self._clashes:
            for earlier, suspicion in islice(
                (each for each in clashes if _are_held_together(shift, each[0], each[1].before)), 1
            ):
                drops = _dropped(shift, suspicion.after), _dropped(earlier, suspicion.before)
                gone = min(filter(None, drops), key=position, default=None)
                yield replace(suspicion, mended=(gone, "one of the two was dropped")) if gone else suspicion


def _is_fact(shift: Shift) -> bool:
    belief = shift.after or shift.before
    is_tentative = not belief or belief.kind in ("hypothesis", "plan", "goal", "risk")
    return not (is_tentative or walks(shift.key) or remembers(shift.key))


def _clashes(
    ledger: Ledger, entailment: Entailment, shift: Shift, text: str, held: list[tuple[str, Shift]]
) -> Iterator[tuple[Shift, Suspicion]]:
    relations = entailment(text, tuple(other for other, _ in held)) or ()
    for (other, earlier), relation in zip(held, relations, strict=False):
        if (
            relation == "contradicts"
            and _are_held_together(shift, earlier, other)
            and _exclude(entailment, text, other)
        ):
            yield from ((earlier, each) for each in _suspicion(ledger, shift, text, earlier, other))


def _sentences(value: Json) -> dict[str, None]:
    return dict.fromkeys(leaf for _, leaf in leaves(value) if is_sentence(leaf) and len(leaf) <= _LONGEST)


def _dropped(shift: Shift, text: str) -> Shift | None:
    later = shift.replacement
    for _ in range(MAX_COMPARED):
        if later is None or text not in _sentences(later.new):
            return later
        later = later.replacement
    return None


def _exclude(entailment: Entailment, text: str, other: str) -> bool:
    """The models also call "likes tea" and "likes coffee" a contradiction, and "opens at 9" and "closes at 5"."""
    said, rival = meaning_of(terms_of(text)), meaning_of(terms_of(other))
    many = said.topic & rival.topic & MANY_AT_ONCE or all(HAS_ONE.search(each) for each in (text, other))
    if many and not said.opposes(rival) and "only" not in terms_of([text, other]):
        return False
    mine, theirs = specifics(text), specifics(other)
    new, old = [term for term in mine if term not in theirs], [term for term in theirs if term not in mine]
    if not new or not old:
        return not any(mine[term] in ("code", "email") for term in new)
    # With the one figure or name put back, the two must say the same.
    if len(new) > 2 or any(mine[term] in ("code", "email") for term in new[1:]):
        return False
    restored = " ".join(dict(zip(new, old, strict=False)).get(term, term) for term in terms_of(text))
    plain = " ".join(terms_of(other))
    return restored == plain or any(
        "implies" in (entailment(one, (two,)) or ()) for one, two in ((restored, plain), (plain, restored))
    )


def _are_held_together(shift: Shift, earlier: Shift, other: str) -> bool:
    (record, _, field), (other_record, _, other_field) = (each.key.rpartition(".") for each in (shift, earlier))
    if (
        field == other_field
        and record != other_record
        and "." in record
        and "." in other_record
        and field not in _TEXTS
    ):
        return False  # as `orders.A-1.state` and `orders.B-2.state` are, they are about different things
    gone = _dropped(earlier, other)
    return not (gone and (gone.at <= shift.at or (gone.run is shift.run and gone.step <= shift.step + _GRACE)))


def _suspicion(ledger: Ledger, shift: Shift, text: str, earlier: Shift, other: str) -> Iterator[Suspicion]:
    found, behind = _origins(ledger, shift, text, other), _origins(ledger, earlier, other, text)
    if not found:
        kind, why = "unsupported", "and nothing observed is behind it"
    elif behind and found[0].entry.call and behind[0].entry.call and not same_thing(behind[0].entry, found[0].entry):
        return
    elif found[0].entry.trusted or (behind and _supersedes(found[0], behind[0])):
        kind, why = "ignored", "which {} has superseded"
    else:
        kind, why = "overturned", "on the word of {}"
    if kind == "unsupported" and (shift.given or shift.at >= ledger.blind_at):
        kind, why = "ignored", "which says otherwise"
    blamed = blame(found, shift)
    if blamed.cause:
        why = why.format("the user" if found[0].entry.from_user else source_of(blamed.cause, shift).rstrip(","))
    where = "" if earlier.key == shift.key else f" in {earlier.key}"
    summary = f"{shift.key} took in {shown(text)} while the agent still held {shown(other)}{where}, {why}"
    suspicion = of_shift(kind, shift, 0.6, summary, blamed)
    suspicion.before, suspicion.after, suspicion.tier, suspicion.held = other, text, "semantic", None
    yield suspicion


def _origins(ledger: Ledger, shift: Shift, text: str, other: str) -> list[Sighting]:
    """By the words that set the statement apart, or else by its meaning."""
    apart = tuple(term for term in terms_of(text) if gist([term]) - gist(terms_of(other)))
    name = gist(terms_of(text)) & gist(terms_of(other))
    return origins(ledger, shift, apart if 0 < len(apart) <= 3 else terms_of(text), name, text)


def _supersedes(new: Sighting, old: Sighting) -> bool:
    return not old.entry.trusted and (same_source(old.entry, new.entry) or recency(old, new) > 0)
