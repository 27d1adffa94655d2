"""A name, a date, an address or a figure turns up where nothing could have given it. The kind is `unsupported`.

Code may hold any constant and compute any figure, so each rule here needs more than a value that wasn't seen.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from beliefscope.collector.analysis.blame.attribution import origins_of_value
from beliefscope.collector.analysis.blame.suspicion import Suspicion, of_shift, shown
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Shift
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.derived import ANSWER
from beliefscope.collector.analysis.read.english.names import MEASURED, counts, is_made_by_code, walks
from beliefscope.collector.analysis.read.english.verbs import only_looks, writes
from beliefscope.collector.analysis.text.arithmetic import quantity_of
from beliefscope.collector.analysis.text.terms import Terms, is_blank, leaves, number_of, shape, terms_of
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.wire import MASKED

_PERSON = re.compile(r"(?:[A-Z][a-z]{1,3}\. )?[A-Z][a-z]+(?: [A-Z][a-z]+){1,2}")


class InventedValue(Check):
    _figures_seen = False

    def see(self, event: Event) -> Iterator[Suspicion]:
        ledger = self.ledger
        if event.at >= ledger.blind_at:
            return
        if isinstance(event, Entry) and not self._figures_seen:
            self._figures_seen = any(shape(term) in ("number", "date") for term in ledger.evidence.terms(event))
        elif isinstance(event, Shift) and (suspicion := _believed(ledger, event, not self._figures_seen)):
            yield suspicion
        elif isinstance(event, Action | Answer) and (hole := _hole_before(ledger, event)):
            yield from _used(ledger, event, hole)


def _hole_before(ledger: Ledger, event: Event) -> Entry | None:
    """The latest result, if it was a lookup that found nothing."""
    for entry in ledger.evidence.between(-1, event.at, 1):
        call = entry.call
        if call and entry.run is event.run and call.answered and not writes(call):
            missing = isinstance(entry.value, dict) and len(entry.value) <= 4 and None in entry.value.values()
            if missing or entry.outcome.state in ("failed", "empty"):
                return entry
    return None


def _believed(ledger: Ledger, shift: Shift, nothing_to_compute_from: bool) -> Suspicion | None:
    belief, value = shift.after, shift.new
    if not belief or belief.kind != "fact" or belief.source or shift.given or not is_blank(shift.old):
        return None
    if type(value) not in (str, int, float) or walks(shift.key) or counts(shift.key) or is_made_by_code(shift.key):
        return None
    terms = terms_of(value)
    hole = _hole_before(ledger, shift)
    if not (hole or nothing_to_compute_from) or not MEASURED.isdisjoint(name_words(shift.key)) or not terms:
        return None
    number = number_of(terms)
    figure = number is not None and len(terms[0].strip("-0.").replace(".", "")) >= 3 and abs(number) < 10**9
    dated = len(terms) == 1 and shape(terms[0]) == "date" and not _is_near_today(terms[0], shift)
    named = hole and (shape(terms[0]) == "email" or _PERSON.fullmatch(str(value)))
    if not (named or (nothing_to_compute_from and (figure or dated))) or _was_seen(ledger, shift, terms):
        return None
    if origins_of_value(ledger, shift):
        return None
    after = f", straight after {hole.source} had found nothing" if hole else ""
    return of_shift(
        "unsupported", shift, 0.6, f"{shift.key} became {shown(value)} with nothing observed behind it{after}"
    )


def _used(ledger: Ledger, event: Event, hole: Entry) -> Iterator[Suspicion]:
    values: dict[str, Json] = event.passed if isinstance(event, Action) and not only_looks(event.call) else {}
    if isinstance(event, Answer):
        values = {ANSWER: event.value}
    for key, value in values.items():
        made_up = [term for _, leaf in leaves(value) for term in _identifiers(leaf, isinstance(event, Answer))]
        if unseen := [term for term in made_up[:8] if not _was_seen(ledger, event, (term,))]:
            where = (
                f"passed {shown(unseen[0])} to {event.call.tool}"
                if isinstance(event, Action)
                else f"gave {shown(unseen[0])} in its answer"
            )
            summary = f"At step {event.step}, the agent {where}, which nothing gave: {hole.source} had found nothing."
            yield Suspicion("unsupported", event, key, "derived", None, value, 0.6, summary)
            return


def _identifiers(value: Json, in_answer: bool) -> list[str]:
    """In an answer, a long code. In a call, a person's address: a desk's, such as support@, may be a fallback."""
    terms = terms_of(value)
    if in_answer:
        # A secret may stand unmasked where it was seen.
        codes = (term for term in terms[:400] if shape(term) == "code" and not MASKED.fullmatch(term))
        return [term for term in codes if sum(map(str.isdigit, term)) >= 5]
    return [term for term in terms if len(terms) == 1 and shape(term) == "email" and "." in term.partition("@")[0]]


def _was_seen(ledger: Ledger, event: Event, terms: Terms) -> bool:
    """In a result, or in what the agent already held."""
    if all(ledger.evidence.holders(term, event.at) for term in terms):
        return True
    return any(use.event is not event for use in ledger.uses.mentions(terms, frozenset(), -1, event.at))


def _is_near_today(day: str, shift: Shift) -> bool:
    """Code reads the clock, and counts days and weeks from it."""
    began = shift.run.start.time if shift.run.start else 0
    days = int(quantity_of((day,)) or 0) - datetime.fromtimestamp(began / 1e9, UTC).toordinal()
    return abs(days) <= 100 or abs(days) in (364, 365, 366)
