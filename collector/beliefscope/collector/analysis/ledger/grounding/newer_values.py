"""Finds the more recent value in the place of one that the agent gives."""

import re
from typing import Literal, NamedTuple

from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import Message, Thing
from beliefscope.collector.analysis.ledger.grounding.results import Found, Result
from beliefscope.collector.analysis.read.cues import cues_in, roles_in
from beliefscope.collector.analysis.read.english.states import refutes, state_of
from beliefscope.collector.analysis.read.figures import Figure, figures_in
from beliefscope.collector.analysis.read.records import Field
from beliefscope.collector.analysis.read.units import PERCENT, conversions
from beliefscope.collector.analysis.text.words import roots_in

# The old value is `marked` as such, or `dated` earlier. The new one is `announced`, or came from a `repeated` call.
Reason = Literal["marked", "dated", "announced", "repeated"]

_RESULTS_READ, _READINGS_READ = 12, 200
# A result this short is about one thing.
_NOTICE = 300
# How well two values must fit as being of one property. A field of the same name is 3.
_NEEDED: dict[Reason, float] = {"marked": 0.5, "dated": 2, "announced": 1, "repeated": 3}


class Change(NamedTuple):
    old: Found
    new: Found
    reason: Reason


def newer_value(mention: Mention) -> Change | None:
    """Return None where the agent gives the newer value too, or says that this one is old."""
    statement = mention.statement
    # A result that repeats its own arguments gives nothing.
    sources = [each for each in mention.sources if each.result.asked.isdisjoint(each.figure.keys)]
    if not (sources and mention.is_firm) or statement.roles & {"earlier", "outdated", "denies"}:
        return None
    if _is_stamp(sources[0]) or statement.follows("position", mention.figure):
        return None
    if any(each.result.entry.trusted and not each.result.is_told for each in sources):
        return None
    found = _replaced(mention, max(sources, key=_place)) or _superseded(mention, sources[0])
    if not found or ("changed" in statement.roles and found.reason in ("announced", "repeated")):
        return None
    # A remark in a call's arguments, such as a note or a reason, isn't acted on, and a notice may be about anything.
    is_a_remark = mention.message.is_argument and len(statement.words) > 3
    if is_a_remark and found.reason == "announced" and found.old.result is not found.new.result:
        return None
    for other in (each for each in sources[:8] if each.field is not found.old.field):
        if other.result.is_told or found.reason == "announced":
            is_current = other.result.entry.at >= found.new.result.entry.at and other.result is not found.old.result
        else:
            is_current = _why_newer(found.new, other) != found.reason
        if is_current:
            return None
    return found


def newer_word(message: Message, old: Result, field: Field) -> tuple[Result, Field] | None:
    """The same for a value in words, which only a field of the same name, or a state that excludes it, can replace."""
    roots, state = roots_in(field.text), state_of(field.name, field.text)
    others = [
        each for each in message.results[:_RESULTS_READ] if each is not old and each.entry.outcome.state == "worked"
    ]
    for result in (each for each in others if not each.is_a_write and not roots <= each.marks):
        is_dated_later = bool(old.stamp) and result.stamp > old.stamp
        if not (is_dated_later or old.is_outdated(field.record)) or result.is_outdated(result.records.root):
            continue
        for new in result.records.root.own_fields():
            actual = state_of(new.name, new.text)
            is_rival = roots_in(new.name) == roots_in(field.name) or bool(state and actual and refutes(actual, state))
            identities = [each.record.identity for each in (field, new)]
            is_same = not (identities[0] and identities[1]) or identities[0].text == identities[1].text
            is_same = is_same and (
                result.entry.source != old.entry.source or result.asked == old.asked or not is_dated_later
            )
            if is_rival and is_same and not new.readings and roots_in(new.text).isdisjoint(message.marks):
                return result, new
    return None


def _replaced(mention: Mention, old: Found) -> Change | None:
    """Where a result that tells of a change gives the figure as the one that held before."""
    result, start = old.result, old.figure.start
    if (
        result.is_told
        or not result.announces
        or not (mention.is_distinctive or mention.figure.unit or mention.figure.value >= 100)
    ):
        return None
    lead = result.entry.plain[max(start - 28, 0) : start].rpartition("\n")[2]
    cues = (each for each in cues_in(lead) if each.role in ("earlier", "replaced"))
    rivals = _rivals(old, result)
    if not any(not figures_in(lead[each.end :]) for each in cues):
        # With no word to say which is which, the old value is the one that was known before.
        earlier = [each for each in mention.message.known if each.entry.at < result.entry.at]
        is_known = old.field.is_prose or len(old.field.readings) > 1
        is_known &= "changed" in roles_in(old.field.text[:300]) | roles_in(old.field.name) and any(
            each.result in earlier for each in mention.sources
        )
        rivals = [
            each
            for each in rivals
            if is_known
            and each.field is old.field
            and each.figure.start > start
            and not any(one.holding(each.figure) for one in earlier)
        ]
    if not rivals or "void" in result.roles or any(mention.message.mentions(each.figure) for each in rivals):
        return None
    return Change(old, min(rivals, key=lambda each: abs(each.figure.start - start)), "announced")


def _superseded(mention: Mention, old: Found) -> Change | None:
    message, figure = mention.message, mention.figure
    is_named = (
        not old.field.is_prose and old.field is not old.field.record.identity and mention.names & old.reading.names
    )
    is_sure = mention.is_distinctive or figure.unit or is_named or _is_marked(old)
    fits = []
    for result in message.results[:_RESULTS_READ] if is_sure and not old.result.is_told else ():
        if (
            result.entry.standing != "untrusted"
            and result.may_supersede(old)
            and result.entry.outcome.state != "failed"
        ):
            rivals = _rivals(old, result)
            for change in (Change(old, new, reason) for new in rivals if (reason := _why_newer(new, old))):
                if (fit := _fit(mention, change, len(rivals))) >= _NEEDED[change.reason] and _is_one_thing(
                    mention, change
                ):
                    fits.append((fit, change))
    most = max((fit for fit, _ in fits), default=0)
    best = [change for fit, change in fits if fit == most]
    is_said = any(message.mentions(new.figure) or mention.target.fits(new.figure.value) for _, new, _ in best)
    return best[0] if best and not is_said else None


def _rivals(old: Found, result: Result) -> list[Found]:
    found = (Found(result, each) for each in result.records.readings[:_READINGS_READ])
    # Among several figures, a bare one is no rival to one with a unit.
    found = (each for each in found if each.figure.unit or not (old.figure.unit and each.field.readings[2:]))
    return [each for each in found if _are_comparable(old.figure, each.figure) and not _is_stamp(each)]


def _why_newer(new: Found, old: Found) -> Reason | None:
    if _is_marked(new):
        return None
    if _is_marked(old):
        return "marked"
    is_apart = new.result is not old.result
    if is_apart and (now := new.result.stamp) and (then := old.result.stamp) and now != then:
        return "dated" if now > then else None
    if _place(new) < _place(old):
        return None
    if _is_announced(new) and not _is_announced(old) and (new.field is not old.field or new.field.is_prose):
        return "announced"
    return "repeated" if is_apart and not new.result.is_a_write else None


def _is_one_thing(mention: Mention, change: Change) -> bool:
    old, new, reason = change
    names = [_identities(each) for each in (old, new)]
    shared = [names[0][name] == names[1][name] for name in names[0].keys() & names[1].keys()]
    is_same_call = old.result.entry.source == new.result.entry.source and old.result.asked == new.result.asked
    if not all(shared) and (reason != "marked" or old.result is not new.result):
        return False
    if reason == "repeated":
        record = new.field.record
        is_an_id = "identifier" in mention.roles or any(each.field is each.field.record.identity for each in (old, new))
        is_only = len(new.result.records.by_path[record.path]) == 1 == len(record.at(new.field.path))
        is_same_tool = old.result.entry.source == new.result.entry.source
        is_same = (bool(shared) and (is_same_call or not is_same_tool)) or (is_same_call and bool(old.result.asked))
        return is_same and not is_an_id and (is_only or (bool(shared) and record.identity is not None))
    if shared or old.result is new.result:
        return True
    if reason != "marked" and new.result.is_a_write:
        return False
    if reason == "dated" and old.result.entry.source == new.result.entry.source and not is_same_call:
        return False
    things = [Thing(new.result, each) for each in new.field.record.lineage()[:-1] if not new.field.is_prose]
    return all(mention.message.subject(mention.statement, each) in (each, None) for each in things)


def _identities(found: Found) -> dict[str, str]:
    fields = (each.identity for each in found.field.record.lineage())
    return {each.name: each.text for each in fields if each and each is not found.field}


def _fit(mention: Mention, change: Change, rivals: int) -> float:
    """How surely two values are of the same property."""
    old, new, reason = change
    own, other = map(_property, (old, new))
    if own and own == other and (reason != "repeated" or old.field.path == new.field.path):
        return 3 + (old.field.record.key == new.field.record.key)
    # Two tools were asked about one thing, and the later tells of a change to the only such value.
    is_follow_up = reason == "announced" and _is_follow_up(old.result, new.result) and rivals <= 3
    if is_follow_up and (old.figure.unit or not old.figure.is_amount or old.figure.value >= 100):
        return 2
    if own and other:  # each has its name, so they must share a word of it
        return min(len(own & other), 1) if reason != "dated" else 0
    shared = len((old.reading.names | mention.names) & new.reading.names)
    has_unit = old.figure.unit is not None and old.figure.unit == new.figure.unit
    if reason == "dated":
        return (shared > 1) + has_unit
    if reason == "announced" and (old.field is old.field.record.identity or old.figure.is_identifier):
        return shared / 3  # any notice names other things by their ids
    asked = mention.message.asked
    is_only = rivals <= 3 and not old.result.marks.isdisjoint(new.result.marks | asked)
    fit = shared + len(asked & new.reading.names) / 2 + has_unit + is_only * (0.5 if old.figure.is_amount else 1)
    is_small = old.figure.is_amount and old.figure.value < 10 and not old.figure.unit
    is_weak = is_small or (reason == "marked" and not old.result.is_plainly_outdated)
    return min(fit, 2.9) + fit / 1000 if fit >= 1.5 or not is_weak else 0


def _property(found: Found) -> frozenset[str]:
    """The name of its field, unless that is only the heading of a remark."""
    field = found.field
    return (
        frozenset() if field.is_prose or len(roots_in(field.text)) > field.text[:1].isdigit() else roots_in(field.name)
    )


def _is_follow_up(old: Result, new: Result) -> bool:
    return bool(new.asked) and new.asked <= old.marks and old.entry.source != new.entry.source


def _are_comparable(old: Figure, new: Figure) -> bool:
    if old.kind != new.kind or not set(old.keys).isdisjoint(new.keys) or old.is_year != new.is_year:
        return False
    if old.kind == "code":
        marks = [[each for each in figure.text if not each.isalnum()] for figure in (old, new)]
        if not any(marks):  # a gate is no flight
            return len({re.sub(r"[A-Za-z]", "a", re.sub(r"\d+", "0", figure.text)) for figure in (old, new)}) == 1
        return ("@" in marks[0] and "@" in marks[1]) or (
            marks[0] == marks[1] and abs(len(old.text) - len(new.text)) < 4
        )
    if (old.unit == PERCENT) != (new.unit == PERCENT) and max(old.value, new.value) > 100:
        return False
    if old.unit and new.unit:
        return bool(conversions(new.value, new.unit, old.unit) or conversions(old.value, old.unit, new.unit))
    return old.kind != "number" or old.value / 12 <= new.value <= old.value * 12


def _place(found: Found) -> tuple[int, int]:
    return found.result.entry.at, found.figure.start


def _is_marked(found: Found) -> bool:
    return found.result.is_outdated(found.field.record)


def _is_announced(found: Found) -> bool:
    field, start = found.field, found.figure.start - found.field.start
    text = found.result.entry.plain
    lead = field.text[max(start - 24, 0) : start]
    is_the_old_one = any(each.role == "replaced" and len(lead) - each.end < 2 for each in cues_in(lead))
    if is_the_old_one or (len(text) < _NOTICE and "void" in found.result.roles):
        return False
    after = text[found.figure.end : found.figure.end + 40] if len(text) < _NOTICE else ""
    is_after = "instead" in roles_in(after) and not any(
        each.kind == found.figure.kind for each in figures_in(after[2:])
    )
    return is_after or "changed" in roles_in(field.name) | roles_in(field.text[max(start - 80, 0) : start])


def _is_stamp(found: Found) -> bool:
    """Whether it dates its result, and is no value that the result gives."""
    return found.figure.is_year or found.figure.start in found.result.stamps
