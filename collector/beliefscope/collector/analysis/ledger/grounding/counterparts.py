"""Finds the value that a result has in the very place that a figure of the agent's speaks of."""

from collections.abc import Set
from typing import Literal, NamedTuple

from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import Thing
from beliefscope.collector.analysis.ledger.grounding.results import Found
from beliefscope.collector.analysis.read.english.synonyms import names_field
from beliefscope.collector.analysis.read.figures import Figure, days_between
from beliefscope.collector.analysis.read.records import Mark, Reading
from beliefscope.collector.analysis.read.units import conversions
from beliefscope.collector.analysis.text.derivations import is_slip
from beliefscope.collector.analysis.text.words import roots_in

_RESULTS_READ, _READINGS_READ = 8, 600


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
        or (mention.roles & {"total", "difference"} and not names_field(mention.names, source.reading.names))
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
    """The words beside the figure name another field of its record, and nothing that is only its own."""
    statement, own = mention.statement, roots_in(source.field.name)
    said = statement.marks | (statement.lead.marks if statement.lead else frozenset())
    is_small = mention.figure.is_amount and mention.figure.value < 10
    is_plain = len(statement.figures) == 1 and len(statement.words) < 8 and ", " not in statement.text
    near = statement.marks if is_plain else mention.names
    others = []
    for field in source.field.record.fields[:64] if own and not source.field.is_prose else ():
        names = roots_in(field.name)
        is_named = (
            names - own and names_field(near, names - own) > 0.49 and (not is_small or names & own & mention.names)
        )
        if (
            is_named
            and own - names
            and not names_field(said, own - names)
            and not field.is_prose
            and (names & own or names_field(near, names) == 1)
        ):
            others += [
                each
                for each in field.readings
                if _are_alike(each.figure, source.figure) and each.figure.unit == source.figure.unit
            ]
    is_missing = len(others) == 1 and not mention.message.mentions(others[0].figure)
    return Counterpart(Found(source.result, others[0]), "field") if is_missing else None


def _in_its_place(mention: Mention) -> Counterpart | None:
    """Return what stands where a figure that no result holds would have to."""
    figure = mention.figure
    if not mention.is_plainly_given or (mention.possible and figure.kind == "time"):
        return None
    if not figure.is_amount and any(not each.asked.isdisjoint(figure.keys) for each in mention.message.fresh[:1]):
        return None  # it is what the agent had just asked for
    if figure.kind in ("date", "time") and (found := _only_moment(mention)):
        return Counterpart(found, "name")
    results = (each for each in mention.message.results[:_RESULTS_READ] if each.entry.outcome.state != "failed")
    alike = (Found(each, one) for each in results for one in each.records.readings[:_READINGS_READ])
    ranked = [
        (rank, each) for each in alike if _are_alike(each.figure, figure) and (rank := _rank(mention, each.reading))
    ]
    for (is_garbled, _), found in sorted(ranked, key=lambda each: each[0], reverse=True)[:8]:
        if _is_its_subject(mention, found, is_garbled):
            return (
                None if mention.message.mentions(found.figure) else Counterpart(found, "slip" if is_garbled else "name")
            )
    return None


def _only_moment(mention: Mention) -> Found | None:
    """Return the nearest date or time of a small result, where the agent gives none of them and one of its own."""
    figure, message = mention.figure, mention.message
    statements = [*message.statements, *message.question]
    read = (Found(result, each) for result in message.fresh[:4] for each in result.records.readings[:200])
    found = [each for each in read if each.figure.kind == figure.kind and each.figure.start not in each.result.stamps]
    is_alone = sum(each.kind == figure.kind for statement in statements for each in statement.figures) == 1
    if not (is_alone and 0 < len(found) <= 3) or "later" in mention.roles or any(each.field.is_prose for each in found):
        return None
    if figure.kind == "time":
        is_zoned = any("zone" in each.roles for each in statements) or any(each.is_zoned for each in found)
        return None if is_zoned else min(found, key=lambda each: abs(each.figure.value - figure.values[-1]))
    nearest = min(found, key=lambda each: abs(days_between(each.figure, figure)))
    is_counted = any(each.unit and each.unit.dimension == "time" for each in mention.statement.figures)
    is_given = message.has_seen({float(str(figure.keys[0])[-2:])})  # as "the 18th"
    return None if is_counted or is_given or abs(days_between(nearest.figure, figure)) > 31 else nearest


def _rank(mention: Mention, reading: Reading) -> tuple[bool, float] | None:
    """Return whether the figure garbles the reading, and how well its words name it. None where neither will do."""
    figure, statement, message = mention.figure, mention.statement, mention.message
    near, far = _fit(mention.names, reading), 0.0
    if sum(each.kind == figure.kind for each in statement.figures) == 1:  # then any of the words may name it
        far = _fit(statement.marks | (message.asked if len(message.statements) < 3 else frozenset()), reading)
    has_unit = figure.unit is not None and figure.unit == reading.figure.unit
    is_read = not (mention.possible or mention.roles & {"total", "difference", "later"})
    # Two characters that changed places prove little, unless the words beside them are the same.
    is_swapped = (near or far) >= 0.5 and _is_swapped(figure, reading.figure)
    if is_swapped and not mention.possible:
        return True, near + far / 2 + has_unit / 2
    if _is_garbled(figure, reading.figure):
        is_converted = figure.unit and reading.figure.unit and not has_unit
        is_likely = near or far or figure.precision > 3 or figure.kind == "code" or (has_unit and is_read)
        is_simple = near and figure.precision > 2 and (len(statement.figures) < 3 or bool(statement.header))
        if is_likely and (not mention.possible or is_converted or is_simple):
            return True, near + far / 2 + has_unit / 2
    is_named = near == 1 or (is_read and max(near, far) >= (0.01 if has_unit else 0.5))
    is_a_field = has_unit or (reading.field.name and len(reading.field.readings) == 1 and not reading.field.is_prose)
    is_of_its_size = (
        not figure.is_amount or has_unit or reading.figure.value / 5 <= figure.value <= reading.figure.value * 5
    )
    is_sure = is_named and is_a_field and is_of_its_size and not mention.possible and figure.kind != "code"
    return (False, near + far / 2 + has_unit / 2) if is_sure else None


def _fit(words: Set[Mark], reading: Reading) -> float:
    """How well some words name a figure: by its field, or in prose by the words beside it."""
    if reading.field.is_prose or not reading.field.name:
        return min(len(words & reading.names) / 4, 0.9) if len(words & reading.names) > 1 else 0
    return names_field(words, roots_in(reading.field.name))


def _is_its_subject(mention: Mention, found: Found, is_garbled: bool) -> bool:
    """Among like records the statement must name this one, or none where the digits themselves do."""
    things = (Thing(found.result, each) for each in found.field.record.lineage())
    among = [each for each in things if mention.message.alike(each)[1:]]
    subjects = ((each, mention.message.subject(mention.statement, each)) for each in among)
    return all(named == own or (named is None and is_garbled) for own, named in subjects)


def _are_alike(one: Figure, other: Figure) -> bool:
    if one.kind != other.kind or one.is_year != other.is_year or one.is_identifier != other.is_identifier:
        return one.kind == other.kind == "number" and not one.unit and other.unit is not None and not one.is_year
    return not (one.unit and other.unit) or one.unit.dimension == other.unit.dimension


def _is_swapped(said: Figure, read: Figure) -> bool:
    return said.kind in ("number", "code") and sorted(said.text) == sorted(read.text) and is_slip(said.text, read.text)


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
