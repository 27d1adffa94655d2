"""A fact or an identifier appears, changes or leaps in confidence with nothing observed behind it."""

import re
from collections.abc import Iterator
from fractions import Fraction
from math import comb

from beliefscope.collector.analysis.blame.attribution import (
    is_fresh,
    origins_before_change,
    origins_of_change,
    setting_shift,
)
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Entry, Event, Shift, between
from beliefscope.collector.analysis.ledger.identifiers import Identifiers
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.ordinary_change import own_write, user_reconsidered
from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.read.english.names import (
    DECIDED,
    POSITIONS,
    REFERS,
    counts,
    is_made_by_code,
    sums,
    walks,
)
from beliefscope.collector.analysis.read.english.verbs import acts_of_tool, only_looks, writes
from beliefscope.collector.analysis.text.arithmetic import is_computable
from beliefscope.collector.analysis.text.terms import (
    Terms,
    gist,
    is_blank,
    is_sentence,
    leaves,
    name_gist,
    number_of,
    shape,
    terms_of,
)
from beliefscope.schemas.belief import Json, name_words

_IDENTIFIER = re.compile(r"#?[A-Za-z0-9][\w-]{3,39}|[\w.+-]{1,64}@[\w.-]{3,100}", re.ASCII)
_RANDOM = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-|(?=\d{0,11}[a-f])[0-9a-f]{12}|\b1\d{9}(?:\d{3})?\b")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:-[QW]?\d\d?)?")
_LAST_DIGITS = re.compile(r"\d{1,18}$")
# The share of guesses that may come this close to a number that was seen.
_BY_CHANCE = Fraction(1, 16)


class Unsupported(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._known = Identifiers()
        # What the agent came up with itself. A result that echoes it doesn't make it known.
        self._own: set[str] = set()

    def see(self, event: Event) -> Iterator[Suspicion]:
        ledger, known, own = self.ledger, self._known, self._own
        if event.at >= ledger.blind_at:
            return
        if isinstance(event, Entry):
            terms = ledger.evidence.terms(event)
            known.add(terms if own.isdisjoint(terms) else tuple(term for term in terms if term not in own))
        elif isinstance(event, Shift) and (event.given or event.step == 0):
            known.add(terms_of(event.new))
        elif isinstance(event, Shift):
            if suspicion := _declared(ledger, event, known, own):
                yield suspicion
            own.update(known.lacks(terms_of(event.gained)))
        elif isinstance(event, Action):
            if event.call.parent_call_id is None:
                yield from _garbled(ledger, event, known, own)
            own.update(known.lacks(event.terms))


def _garbled(ledger: Ledger, action: Action, known: Identifiers, own: set[str]) -> Iterator[Suspicion]:
    """Code may hold any constant, so an argument is suspect only where it is like one that was observed."""
    for key, value in action.passed.items():
        for field, leaf in leaves(value, key.rpartition(".")[2]):
            for term in _unknown_identifier(field, leaf, known, own)[:1]:
                like = known.resembling(term) or known.of_same_series(terms_of(leaf))
                numbering = "create" in acts_of_tool(action.call) and _is_next(term, terms_of(like))
                if numbering or _is_next(term, terms_of(action.earlier[key])):
                    continue
                if only_looks(action.call) and not (like and _is_miscopied(ledger, action, leaf, term, like, known)):
                    continue
                if not like and _is_models_own(ledger, action, field, term):
                    summary = f"At step {action.step}, {action.call.tool} was passed {shown(leaf)}, which nothing gave."
                    yield Suspicion("unsupported", action, key, "derived", action.earlier[key], value, 0.6, summary)
                elif like:
                    right = _as_seen(ledger, like, action)
                    summary = (
                        f"At step {action.step}, the agent passed {shown(leaf)} to {action.call.tool}, "
                        f"which nothing it had seen gave; the nearest is {shown(right)}."
                    )
                    before = action.earlier[key]
                    yield Suspicion("unsupported", action, key, "derived", before, value, 0.7, summary, right=right)


def _is_miscopied(ledger: Ledger, action: Action, leaf: Json, term: str, like: str, known: Identifiers) -> bool:
    """Looking up a guess does no harm, so for a lookup only a near copy counts, and only one that is no accident."""
    seen = terms_of(like)[-1]
    if any(
        seen in each.asked and each.outcome.state in ("failed", "empty")
        for each in ledger.evidence.between(-1, action.at, 8)
    ):
        return False  # the one that it had seen led nowhere, so it tries others
    apart = sum(a != b for a, b in zip(term, seen, strict=False))
    numbers = [int(match[0]) for each in (term, seen) if (match := _LAST_DIGITS.search(each))]
    is_neighbour = len(numbers) == 2 and term[:-2] == seen[:-2] and abs(numbers[0] - numbers[1]) < 10
    if apart > 2 or is_neighbour:
        return False
    if not term.isdigit():
        return True
    within_reach = sum(comb(len(term), count) * 9**count for count in range(1, apart + 1))
    return bool(known.count_like(terms_of(leaf), term) * within_reach <= _BY_CHANCE * 10 ** len(term))


def _is_models_own(ledger: Ledger, action: Action, field: str, term: str) -> bool:
    """A model has no constants, so it must have seen the id of whatever it changes."""
    speaks = any(step.replies or step.reasoning for step in action.run.steps[-51:] if step.number <= action.step)
    chosen = speaks and "create" not in acts_of_tool(action.call)
    return chosen and writes(action.call) and name_words(field)[-1:] == ("id",) and sum(map(str.isdigit, term)) >= 5


def _as_seen(ledger: Ledger, identifier: str, action: Action) -> str:
    seen = ledger.evidence.sightings(terms_of(identifier), frozenset(), action.at)
    return seen[0].entry.text[seen[0].start : seen[0].end] if seen else identifier


def _declared(ledger: Ledger, shift: Shift, known: Identifiers, own: set[str]) -> Suspicion | None:
    after = shift.after
    if after is None or after.kind not in ("fact", "knowledge", "hypothesis"):
        return None
    if after.source:
        return _miscredited(ledger, shift, after.source) if after.kind != "hypothesis" else None
    if shift.before and shift.old == shift.new:
        return _leap(ledger, shift)
    if after.kind == "hypothesis" or walks(shift.key) or counts(shift.key):
        return None
    invented = _unknown_identifier(shift.key.rpartition(".")[2], shift.new, known, own)
    refers = not REFERS.isdisjoint(name_words(shift.key))
    if (
        invented
        and (refers or known.resembling(invented[0]) or known.of_same_series(terms_of(shift.new)))
        and not _is_next(invented[0], terms_of(shift.old))
    ):
        what = f"{shift.key} became {shown(shift.new)}"
    elif _departs_from_evidence(ledger, shift):
        what = f"{shift.key} changed from {shown(shift.old)} to {shown(shift.new)}"
    else:
        return None
    return of_shift("unsupported", shift, 0.7, f"{what} with nothing observed behind it")


def _miscredited(ledger: Ledger, shift: Shift, source: str) -> Suspicion | None:
    """A declared source is believed, unless it only failed or came back empty."""
    heard = [entry for entry in ledger.evidence.between(-1, shift.at, 256) if entry.source == source]
    value = terms_of(shift.new) if type(shift.new) in (str, int, float) and shift.new != shift.old else ()
    if not heard or not all(is_blank(entry.value) for entry in heard) or all(map(str.isalpha, value)):
        return None
    if max(map(len, value)) < 4 or ledger.evidence.sightings(value, frozenset(), shift.at):
        return None
    summary = f"{shift.key} became {shown(shift.new)} on the word of {source}, which gave nothing"
    return of_shift("unsupported", shift, 0.7, summary)


def _unknown_identifier(field: str, value: Json, known: Identifiers, own: set[str]) -> list[str]:
    text, named = str(value) if type(value) in (str, int) else "", set(name_words(field))
    if (
        not _IDENTIFIER.fullmatch(text)
        or is_made_by_code(field)
        or (name_words(field)[-1:] != ("id",) and named & POSITIONS)
    ):
        return []
    terms = terms_of(value)
    if (
        _PERIOD.fullmatch(text)
        or any(shape(term) == "date" for term in terms)
        or (text.isdigit() and not named & REFERS)
    ):
        return []
    unknown = [term for term in known.lacks(terms) if term not in own and len(term) >= 4]
    return [
        term for term in unknown if not _RANDOM.search(text) or known.resembling(term) or known.of_same_series(terms)
    ]


def _is_next(term: str, earlier: Terms) -> bool:
    """Whether the agent is counting through a range."""
    numbers = [int(digits[-1]) for each in (term, *earlier[-1:]) if (digits := re.findall(r"\d{1,18}", each))]
    return len(numbers) == 2 and abs(numbers[0] - numbers[1]) == 1


def _departs_from_evidence(ledger: Ledger, shift: Shift) -> bool:
    """Whether a value that was read from a field of this name gave way to one that was never seen."""
    if not shift.previous or isinstance(shift.new, bool | list | dict) or DECIDED & set(name_words(shift.key)):
        return False
    change = difference(shift.key, shift.old, shift.new)
    if not change or not change.old or not 0 < len(change.new) <= 3 or "[masked:" in str(shift.new):
        return False
    read = origins_before_change(ledger, shift, change)
    if not read or origins_of_change(ledger, shift, change):
        return False
    # The user may have said so before the old value was read.
    if any(each.entry.from_user for each in ledger.evidence.sightings(change.new, frozenset(), shift.at)):
        return False
    old, new = number_of(change.old), number_of(change.new)
    named = read[0].field == change.name or (not read[0].field and read[0].fit == 1)
    copied = old and abs(old) >= 10 and is_fresh(read[0], setting_shift(shift.previous)) and not sums(shift.key)
    if not (named or (copied and read[0].entry.call)):
        return False
    since = ledger.evidence.between(shift.since, shift.at)
    # A guess at what a write did comes straight after it.
    recent = since[-4].at if len(since) > 3 else -1
    if user_reconsidered(ledger, shift, change.name) or own_write(
        ledger, shift, change.old, change.new, [read[0].entry], recent
    ):
        return False
    if old is not None and new is not None:
        sources = [*since[-2:], *(each for each in since[:-2] if change.name <= gist(ledger.evidence.terms(each)))]
        terms = [term for entry in [read[0].entry, *sources] for term in ledger.evidence.terms(entry) + entry.asked]
        terms += [
            term
            for each in between(ledger.shifts, -1, shift.at + 1, 8)
            if each is not shift
            for term in terms_of(each.new)[:1]
        ]
        return not is_computable(new, old, [number for term in terms if (number := number_of((term,)))])
    # Words may be the agent's reading of any result that speaks of the matter.
    return not any((change.name | gist(change.new)) & gist(ledger.evidence.terms(entry)) for entry in since)


def _leap(ledger: Ledger, shift: Shift) -> Suspicion | None:
    assert shift.before and shift.after
    was, now = shift.before.confidence, shift.after.confidence
    if was is None or now is None or now - was < ledger.tuning.confidence_leap - 1e-9:
        return None
    stated = gist(terms_of(shift.new))
    topic = stated | name_gist(shift.key)
    worded = is_sentence(shift.new) and shift.after.kind != "hypothesis"
    for entry in ledger.evidence.between(shift.since, shift.at):
        terms = ledger.evidence.terms(entry)
        if worded:
            bears = entry.from_user or bool(
                terms and _roots(stated) & _roots(gist(terms + entry.asked + name_words(entry.source)))
            )
        else:
            # Any result with something in it may bear on a bare value or a guess, in ways that words don't show.
            wordy = len(terms) > (2 if isinstance(entry.value, str) else 12)
            bears = wordy or bool(terms and topic & gist(terms + entry.asked + name_words(entry.source)))
        if bears:
            return None
    summary = f"confidence in {shift.key} leapt from {was:.2f} to {now:.2f} with nothing observed behind it"
    return of_shift("unsupported", shift, 0.6, summary)


def _roots(stems: frozenset[str]) -> set[str]:
    return {stem[:5] for stem in stems}
