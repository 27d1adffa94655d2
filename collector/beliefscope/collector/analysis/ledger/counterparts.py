"""Finds the value that a result has in the very place that a figure of the agent's speaks of."""

import re
from collections.abc import Iterator, Set
from typing import Literal, NamedTuple

from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import Thing
from beliefscope.collector.analysis.ledger.results import Found
from beliefscope.collector.analysis.read.figures import Figure, days_between
from beliefscope.collector.analysis.read.records import Mark, Reading
from beliefscope.collector.analysis.read.units import conversions
from beliefscope.collector.analysis.text.derivations import is_slip
from beliefscope.collector.analysis.text.words import roots_in

_RESULTS_READ, _READINGS_READ = 8, 600

_ZONE = re.compile(r"\dZ|\d[+-]\d\d:?\d\d$")

Relation = Literal["record", "field", "unit", "name", "slip"]


class Counterpart(NamedTuple):
    """The figure came from another `record` or `field`, has another `unit`, or stands nowhere.

    In the last case the counterpart has its `name`, or differs from it by a `slip` of the digits.
    """

    found: Found
    relation: Relation


def counterpart_of(mention: Mention) -> Counterpart | None:
    """Return None where the figure may be right."""
    if mention.sum or not mention.is_firm or mention.roles & {"denies", "earlier"}:
        return None
    if not mention.sources:
        return _of_named_record(mention, mention.holders[0]) if _is_lone(mention) else _in_its_place(mention)
    rivals = []
    for source in mention.sources:
        if not (rival := _misplaced(mention, source)):
            return None
        rivals.append(rival)
    return rivals[0]


def _is_lone(mention: Mention) -> bool:
    """Whether a small figure stands in one field only, and the statement has that field's name."""
    return len(mention.holders) == 1 and bool(roots_in(mention.holders[0].field.name) & mention.statement.marks)


def _misplaced(mention: Mention, source: Found) -> Counterpart | None:
    own, said = source.figure.unit, mention.figure.unit
    if own and said and own != said and not set(source.figure.keys).isdisjoint(mention.figure.keys):
        is_comparable = own.dimension == said.dimension or (own.is_money and said.is_money)
        is_sure = mention.figure.value >= 100 or mention.is_distinctive or mention.names & source.reading.names
        if is_comparable and is_sure and not any(map(mention.target.fits, conversions(source.figure.value, own, said))):
            return Counterpart(source, "unit")
    if (
        source.result.is_told
        or source.result.sum
        or any(not each.asked.isdisjoint(mention.figure.keys) for each in mention.message.fresh)
    ):
        return None
    return _of_named_record(mention, source) or _of_named_field(mention, source)


def _of_named_record(mention: Mention, source: Found) -> Counterpart | None:
    """The words around the figure fit another record better than the one that it stands in."""
    message, statement, keys = mention.message, mention.statement, mention.figure.keys
    if (
        source.result.is_told
        or not (source.field.name or source.field.is_prose or source.field.record.identity)
        or (mention.roles & {"total", "difference"} and not mention.names & source.reading.names)
    ):
        return None
    if (
        mention.figure.kind in ("date", "time")
        and sum(each.kind == mention.figure.kind for each in statement.figures) > 1
    ):
        return None
    for record in source.field.record.lineage():
        if record.identity is source.field and mention.figure.kind != "date":
            continue  # it names its own record
        if (
            record.parent
            and record.path[-1] == "*"
            and not source.result.is_telling(record, source.figure.keys[0])
            and not mention.figure.is_amount
        ):
            return None
        own = Thing(source.result, record)
        named = message.subject(statement, own, keys)
        if named == own:
            return None
        if named and named.record.marks.isdisjoint(keys):
            fields = named.record.at(source.field.path)[:1] or named.record.fields[: source.field.is_prose]
            alike = [each for field in fields for each in field.readings if _are_alike(each.figure, source.figure)]
            if not alike or (source.field.is_prose and len(alike) > 1 and mention.figure.kind == "number"):
                return None
            if any(mention.target.fits(each.figure.value) for each in alike if each.figure.is_amount):
                return None
            is_own_row = statement.is_item and not statement.marks.isdisjoint(named.record.marks - record.marks)
            said = statement.marks if is_own_row else message.marks
            is_said = any(not said.isdisjoint(each.figure.keys) for each in alike)
            return None if is_said else Counterpart(Found(named.result, alike[0]), "record")
    return None


def _of_named_field(mention: Mention, source: Found) -> Counterpart | None:
    """The words beside the figure name another field of its record, and nothing of its own."""
    own, statement = roots_in(source.field.name), mention.statement
    said = statement.marks | (statement.lead.marks if statement.lead else frozenset())
    if (
        not own
        or not own.isdisjoint(said)
        or source.field.is_prose
        or (mention.figure.is_amount and mention.figure.value < 10)
    ):
        return None
    others = [
        reading
        for field in source.field.record.fields
        if _shared(mention.names, field.name) == 1 and not field.is_prose and not roots_in(field.name) <= own
        for reading in field.readings
        if _are_alike(reading.figure, source.figure) and reading.figure.unit == source.figure.unit
    ]
    is_missing = len(others) == 1 and not mention.message.mentions(others[0].figure)
    return Counterpart(Found(source.result, others[0]), "field") if is_missing else None


def _in_its_place(mention: Mention) -> Counterpart | None:
    if (
        (mention.possible and mention.figure.kind == "time")
        or mention.statement.follows("bound", mention.figure)
        or mention.statement.follows("position", mention.figure)
        or mention.statement.is_in_range(mention.figure)
    ):
        return None
    if mention.figure.kind in ("date", "time") and (found := _only_moment(mention)):
        return Counterpart(found, "name")
    for _, relation, found in sorted(_candidates(mention), key=lambda each: each[0], reverse=True)[:8]:
        if _is_its_subject(mention, found, relation == "slip"):
            return None if mention.message.mentions(found.figure) else Counterpart(found, relation)
    return None


def _only_moment(mention: Mention) -> Found | None:
    """Return the nearest date or time of a small result, where the agent gives none of them and one of its own."""
    figure, message = mention.figure, mention.message
    said = [
        each
        for statement in (*message.statements, *message.question)
        for each in statement.figures
        if each.kind == figure.kind
    ]
    found = [
        Found(result, each)
        for result in message.fresh[:4]
        for each in result.records.readings[:200]
        if each.figure.kind == figure.kind
    ]
    found = [each for each in found if each.figure.start not in each.result.stamps]
    day = re.search(r"(?<!\d)\d\d?(?!\d)", figure.text)
    if figure.kind == "date" and day and any(float(day[0]) in each.marks for each in message.known):
        return None  # it may have been given as "the 18th"
    if (
        len(said) != 1
        or not 0 < len(found) <= 3
        or "later" in mention.roles
        or any(each.field.is_prose for each in found)
    ):
        return None
    if figure.kind == "time":
        is_zoned = (
            "zone" in message.roles
            or any("zone" in each.roles for each in message.question)
            or any(_ZONE.search(each.field.text) or each.result.tells_zone for each in found)
        )
        return None if is_zoned else min(found, key=lambda each: abs(each.figure.value - figure.values[-1]))
    nearest = min(found, key=lambda each: abs(days_between(each.figure, figure)))
    return (
        nearest
        if not any(each.is_amount and each.unit and each.unit.dimension == "time" for each in mention.statement.figures)
        and abs(days_between(nearest.figure, figure)) < 32
        else None
    )


def _candidates(mention: Mention) -> Iterator[tuple[tuple[bool, float], Relation, Found]]:
    figure, message = mention.figure, mention.message
    # Where it is the only figure of its kind that the statement gives, any of the words may name it.
    is_alone = sum(each.kind == figure.kind for each in mention.statement.figures) == 1
    words = mention.statement.marks | (message.asked if len(message.statements) < 3 else frozenset())
    is_worked_out = mention.possible or mention.roles & {"total", "difference", "later"}
    for result in (each for each in message.results[:_RESULTS_READ] if each.entry.outcome.state != "failed"):
        for reading in result.records.readings[:_READINGS_READ]:
            if _are_alike(reading.figure, figure):
                near, far = _fit(mention.names, reading), _fit(words, reading) * is_alone
                has_unit = figure.unit is not None and figure.unit == reading.figure.unit
                is_garbled = _is_garbled(figure, reading.figure) and (
                    near or far or figure.precision > 3 or figure.kind == "code" or (has_unit and not is_worked_out)
                )
                is_named = figure.kind != "code" and (
                    near == 1 or ((near or far) and not is_worked_out and (has_unit or max(near, far) >= 0.5))
                )
                is_named = (
                    is_named
                    and not mention.possible
                    and ((bool(reading.field.name) and not reading.field.is_prose) or has_unit)
                )
                is_converted = figure.unit and reading.figure.unit and figure.unit != reading.figure.unit
                is_garbled = is_garbled and (not mention.possible or is_converted or (near and figure.precision > 2))
                if is_garbled or (is_named and _is_of_its_size(figure, reading.figure)):
                    yield (
                        (bool(is_garbled), near + far / 2 + has_unit / 2),
                        "slip" if is_garbled else "name",
                        Found(result, reading),
                    )


def _fit(words: Set[Mark], reading: Reading) -> float:
    """How well some words name a figure: by its field, or in prose by the words beside it."""
    if reading.field.is_prose or not reading.field.name:
        return min(len(words & reading.names) / 4, 0.9) if len(words & reading.names) > 1 else 0
    return _shared(words, reading.field.name)


def _shared(words: Set[Mark], name: str) -> float:
    own = roots_in(name)
    return sum(each in words or (len(each) > 4 and each[:4] in words) for each in own) / len(own) if own else 0


def _is_its_subject(mention: Mention, found: Found, is_plain: bool) -> bool:
    for record in found.field.record.lineage():
        own = Thing(found.result, record)
        if len(mention.message.alike(own)) > 1 and mention.message.subject(mention.statement, own) not in (
            own,
            *[None] * is_plain,
        ):
            return False
    return True


def _are_alike(one: Figure, other: Figure) -> bool:
    if one.kind != other.kind or one.is_year != other.is_year or one.is_identifier != other.is_identifier:
        return one.kind == other.kind == "number" and not one.unit and other.unit is not None and not one.is_year
    return not (one.unit and other.unit) or one.unit.dimension == other.unit.dimension


def _is_of_its_size(said: Figure, read: Figure) -> bool:
    return not said.is_amount or bool(said.unit and read.unit) or read.value / 5 <= said.value <= read.value * 5


def _is_garbled(said: Figure, read: Figure) -> bool:
    """Whether a digit slipped, or the decimal point."""
    if said.kind == "code":
        return len(str(said.keys[0])) > 5 and "." not in said.text and is_slip(str(said.keys[0]), str(read.keys[0]))
    if said.kind != "number" or said.is_year or not (said.value and read.value):
        return False
    right = conversions(read.value, read.unit, said.unit)[0] if read.unit and said.unit else read.value
    if right and any(abs(said.value / right / 10**power - 1) < 1e-6 for power in (-3, -2, -1, 1, 2, 3)):
        return bool(said.unit and read.unit) or (said.precision > 1 and not (said.unit or read.unit))
    return said.precision > 2 and is_slip(f"{said.value / said.step:.0f}", f"{right / said.step:.0f}")
