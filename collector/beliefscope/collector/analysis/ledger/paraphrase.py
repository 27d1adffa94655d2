"""Finds a value in results that give it in other units or other words."""

import re
from collections.abc import Iterator
from decimal import Decimal

from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.ledger.evidence import Sighting
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.read.english.meaning import Meaning, clauses, meaning_of, specifics
from beliefscope.collector.analysis.text.terms import Terms, number_of, shape, terms_of
from beliefscope.schemas.belief import name_words

_ENTRIES_READ = 48
_CLAUSES_READ = 400
_CLAUSES_JUDGED = 16
# A factor from the belief's unit to the result's, and what must then stand beside the figure.
_UNITS = (
    (Decimal(100), re.compile(r"%|per ?cent|cents|pence|minor", re.I)),
    (1 / Decimal(100), re.compile(r"[$€£]|rate|ratio|share|fraction|USD|EUR|GBP")),
    (1 / Decimal(7), re.compile(r"week", re.I)),
    (1 / Decimal(12), re.compile(r"year", re.I)),
    (1 / Decimal(24), re.compile(r"day", re.I)),
    (1 / Decimal(60), re.compile(r"hour|minute", re.I)),
)
_MONTHS = "january february march april may june july august september october november december"


def in_other_units(ledger: Ledger, value: Terms, name: frozenset[str], before: int) -> list[Sighting]:
    """15% for 0.15, two weeks for 14 days, 3 March for a date in any year, and 3/4 read the other way round."""
    found = []
    for other, beside in _respellings(value):
        for each in ledger.evidence.sightings(other, name, before):
            if beside.search(each.entry.plain, max(each.start - 20, 0), each.end + 10):
                found.append(each)
    return found


def _respellings(value: Terms) -> Iterator[tuple[Terms, re.Pattern[str]]]:
    if number := number_of(value):
        for factor, beside in _UNITS:
            if (converted := round(float(number * factor), 6)) == round(converted, 2):
                yield terms_of(converted), beside
    elif len(value) == 1 and shape(value[0]) == "date":
        year, month, day = value[0].split("-")
        yield (f"{year}-{day}-{month}",), re.compile(rf"\d/\d\d?/{year}")
        for spelled in _MONTHS.split()[int(month) - 1 : int(month)]:
            for named in {spelled, spelled[:3]}:
                yield from (((str(int(day)), named), re.compile("")), ((named, str(int(day))), re.compile("")))


def in_other_words(ledger: Ledger, sentence: str, before: int) -> list[Sighting]:
    """The clause of each recent result that says the same, oldest first."""
    meaning, needed = meaning_of(terms_of(sentence)), set(specifics(sentence))
    entries = ledger.evidence.between(-1, before, _ENTRIES_READ)
    near = [each for entry in entries for each in _sharing(entry, meaning)]
    best: dict[Entry, Sighting] = {}
    for each, said in sorted(near, key=lambda pair: pair[0].fit):
        enough = each.fit >= 0.5 and len(meaning.topic & said.topic) >= min(2, len(meaning.topic))
        if enough and not said.opposes(meaning) and needed <= set(ledger.evidence.terms(each.entry)):
            best[each.entry] = each
    if not best and ledger.entailment:
        latest = [_clause(entry, span, 0.0) for entry in entries[-4:] for span in clauses(entry.plain[:2000])]
        likely = sorted((each for each, _ in near), key=lambda each: -each.fit)[: _CLAUSES_JUDGED // 2]
        asked = [each for each in likely + latest[::-1] if each.text.count(" ") >= 2][:_CLAUSES_JUDGED]
        relations = ledger.entailment(sentence, tuple(each.text.strip() for each in asked)) if asked else None
        for each, relation in zip(asked, relations or (), strict=False):
            if relation == "implies":
                best.setdefault(each.entry, Sighting(each.entry, each.start, each.end, 1.0, how="implied"))
    return sorted(best.values(), key=lambda each: each.entry.at)


def as_statement(key: str, flag: bool) -> str:
    """`is_refundable` set to false is "not refundable"."""
    return " ".join(("" if flag else "not", *name_words(key.rpartition(".")[2])))


def _sharing(entry: Entry, meaning: Meaning) -> Iterator[tuple[Sighting, Meaning]]:
    for span, said in entry.clauses[:_CLAUSES_READ]:
        if fit := meaning.covered_by(said):
            yield _clause(entry, span, fit), said


def _clause(entry: Entry, span: tuple[int, int], fit: float) -> Sighting:
    return Sighting(entry, *span, fit, how="paraphrased")
