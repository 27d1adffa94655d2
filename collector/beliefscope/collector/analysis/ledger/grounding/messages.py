"""One message of the agent's, with what it had before it, and which records its statements speak of."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from beliefscope.collector.analysis.ledger.events import Action, Saying
from beliefscope.collector.analysis.ledger.grounding.results import Result
from beliefscope.collector.analysis.read.english.states import state_of
from beliefscope.collector.analysis.read.figures import Figure
from beliefscope.collector.analysis.read.languages import pattern
from beliefscope.collector.analysis.read.records import Field, Mark, Record
from beliefscope.collector.analysis.read.statements import Statement, statements_in
from beliefscope.collector.analysis.text.memo import once
from beliefscope.collector.analysis.text.terms import leaves
from beliefscope.collector.analysis.text.words import roots_in
from beliefscope.schemas.belief import name_words
from beliefscope.schemas.text import preview

_PEERS = 200
_STATEMENTS_BACK = 12
_SUBJECTS = 8
# Words that add nothing to the name of a thing, or of a belief.
_UNSAID = ("id", "no", "nr", "number", "ref", "code", "name", "title", "key")
_NO_NAMES = roots_in("true false refund charge payment")
_GROUPING = roots_in("options data attributes properties details result")


class Thing(NamedTuple):
    result: Result
    record: Record


@dataclass(eq=False)
class Message:
    """`known` is what had been observed, newest first. It is `private` where the agent was only thinking."""

    event: Saying | Action
    statements: list[Statement]
    known: list[Result]
    private: bool = False
    # A tool's argument is no statement, unless the tool says it to someone.
    is_argument: bool = False

    @property
    def is_said(self) -> bool:
        """Whether it was told to someone."""
        return not (self.private or self.is_argument)

    @once
    def marks(self) -> frozenset[Mark]:
        return frozenset(mark for each in self.statements for mark in each.marks)

    @once
    def roles(self) -> frozenset[str]:
        return frozenset(role for each in self.statements for role in each.roles)

    @once
    def results(self) -> list[Result]:
        """Those of tools."""
        return [each for each in self.known if not each.is_told and not each.sum]

    @once
    def fresh(self) -> list[Result]:
        """Those since the user last spoke."""
        return [each for each in takewhile(lambda each: not each.entry.from_user, self.known) if not each.is_told]

    @once
    def question(self) -> list[Statement]:
        """What the user said last."""
        asked = next((each.entry.plain for each in self.known if each.entry.from_user), "")
        return statements_in(asked[-2000:])

    @once
    def asked(self) -> frozenset[Mark]:
        return frozenset(mark for each in self.question for mark in each.marks)

    def mentions(self, figure: Figure) -> bool:
        """Whether it gives that figure anywhere, if only rounded."""
        said = (each for statement in self.statements for each in statement.figures if each.kind == "number")
        return not self.marks.isdisjoint(figure.keys) or (
            figure.kind == "number"
            and any(abs(each.value - figure.value) <= each.step / 2 < each.value / 15 for each in said)
        )

    def may_have_changed(self, thing: Thing) -> bool:
        """Whether a later call may have changed the record."""
        later = (each for each in self.results if each.entry.at > thing.result.entry.at)
        writes = (each for each in later if not each.entry.effect.looks and each.entry.outcome.state != "failed")
        identity = thing.record.identity
        return any(not identity or not each.asked or identity.marks & each.asked for each in writes)

    def has_seen(self, marks: Set[Mark]) -> bool:
        return any(not marks.isdisjoint(each.marks) for each in self.known)

    def scopes(self, statement: Statement) -> Iterator[frozenset[Mark]]:
        """Yield where a statement's subject may be named, nearest first."""
        at = self.statements.index(statement)
        yield from (each.marks for each in self.statements[max(at - _STATEMENTS_BACK, 0) : at + 1][::-1])
        yield self.asked

    def alike(self, thing: Thing) -> list[Thing]:
        """Return the things of its kind: those of its list, or what its tool gave for other arguments."""
        result, record = thing
        if record.parent:
            peers = result.records.by_path[record.path][:_PEERS] if record.path[-1] == "*" else []
            return [Thing(result, each) for each in peers]
        same_tool = {each.asked: each for each in self.results[::-1] if each.entry.source == result.entry.source}
        others = (same_tool | {result.asked: result}).values()
        return [Thing(each, each.records.root) for each in others if each.entry.outcome.state != "failed"]

    def subject(self, statement: Statement, own: Thing, apart: Sequence[Mark] = ()) -> Thing | None:
        """Return the one of its kind that a statement speaks of, or None if it doesn't tell. `own` wins a tie."""
        peers = self.alike(own)
        for distance, scope in enumerate(self.scopes(statement) if len(peers) > 1 else ()):
            words = _naming(scope.difference(apart))
            fits = {each: words & _marks(each) for each in (own, *peers)}
            best = max(fits, key=lambda each: len(fits[each]))
            if all(found == fits[best] for found in fits.values()):
                continue
            rivals = [each for each, found in fits.items() if not found < fits[best]]
            # Words further off count only if nothing anywhere names the thing itself.
            anywhere = _naming(((self.marks | self.asked) & _marks(own)).difference(apart, _marks(best)))
            if own in rivals or (distance and anywhere):
                return own
            if distance and scope is not self.asked and (len(statement.words) > 5 or statement.header):
                return None  # a row or a whole sentence has a subject of its own
            is_sure = all(_marks(each) == _marks(best) for each in rivals) and _names(words, best, own)
            return best if is_sure else None
        return None

    def picked_out(self, marks: frozenset[Mark]) -> list[Thing]:
        """Return the records that some words or figures single out, each as it was last seen."""
        found: dict[object, Thing] = {}
        by_name: set[Record] = set()
        for result in self.results:
            for mark in sorted(result.records.by_mark.keys() & marks, key=str):  # a set's order differs by process
                for field in result.records.by_mark[mark][:3]:
                    record = field.record
                    if _picks_out(field, mark, marks) and (not record.parent or result.is_telling(record, mark)):
                        owner = next(each for each in record.lineage() if each.path[-1:] in ((), ("*",)))
                        found.setdefault(
                            (owner.path, owner.identity.text) if owner.identity else owner, Thing(result, owner)
                        )
                        by_name.update([owner] if field is record.identity or field.readings else [])
            if len(found) > _SUBJECTS:
                break
        # Beside one that is named, another's mere trait picks nothing out.
        named = {each.parent for each in by_name}
        things = [each for each in found.values() if each.record in by_name or each.record.parent not in named]
        return sorted(things, key=lambda each: (-each.result.entry.at, each.record.start))[:_SUBJECTS]

    def hole_before(self, statement: Statement) -> Result | None:
        """Return the last lookup if it gave nothing, unless the agent says as much."""
        last = [each for each in self.fresh[:8] if each.entry.step == self.fresh[0].entry.step and each.entry.call]
        holes = [each for each in last if each.gave_nothing]
        at = self.statements.index(statement) if holes else 0
        for place, each in enumerate(self.statements if holes else ()):
            tells = bool(pattern("failure nothing").search(each.text))
            if place <= at and (tells or ("denies" in each.roles and (place == at or not each.is_item))):
                return None
            if tells and pattern("negation regret").search(each.text):
                return None
        return holes[0] if holes else None


def _marks(thing: Thing) -> Set[Mark]:
    return thing.record.marks if thing.record.parent else thing.result.marks


def _names(words: frozenset[Mark], thing: Thing, other: Thing) -> bool:
    """Whether the words have most of one of its values, which the other thing lacks."""
    record = thing.record
    values = [each.marks for each in record.all_fields()[:100] if not each.is_prose or not each.name]
    for marks in map(_naming, [*values, roots_in(record.key), *([] if record.parent else [thing.result.asked])]):
        if (marks & words) - _marks(other) and len(marks & words) >= min(0.6 * len(marks), 3):
            return True
    return False


def _naming(marks: frozenset[Mark]) -> frozenset[Mark]:
    """A small number, a flag or a word for money that moves names nothing."""
    return frozenset(
        each for each in marks if (each >= 100 or each % 1 if isinstance(each, float) else each not in _NO_NAMES)
    )


def _picks_out(field: Field, mark: Mark, marks: frozenset[Mark]) -> bool:
    is_identity, is_row = field is field.record.identity, field.record.path[-1:] == ("*",)
    if figure := next((each.figure for each in field.readings if mark in each.figure.keys), None):
        return (
            figure.is_identifier
            or (figure.is_amount and figure.precision > 3)
            or (is_identity and not figure.is_amount)
        )
    if any(each.figure.is_identifier and marks.isdisjoint(each.figure.keys) for each in field.readings):
        return False  # the letters of INV-17 are those of every invoice
    is_whole = roots_in(field.text) <= marks and not state_of(field.name, field.text) and len(field.text) > 3
    return (is_identity and (is_whole or is_row)) or (is_whole and is_row)


def name_of(record: Record) -> str:
    """Return a record's name as a person would give it, such as `order #W7731`."""
    for each in record.lineage():
        if identity := each.identity:
            kinds = [word.removesuffix("s") for part in each.path if part != "*" for word in name_words(part)]
            return _named(identity.name, identity.text, kinds[-1:]) if identity.readings else preview(identity.text, 40)
        if each.key and each.path[-1] == "*":
            return each.key
    return ""


def _named(field: str, value: str, kind: list[str]) -> str:
    noun = [word for word in name_words(field) if word not in _UNSAID] or kind
    return " ".join([*(noun if set(noun).isdisjoint(name_words(value)) else ()), preview(value, 40)])


def belief_about(result: Result, field: Field, otherwise: str = "") -> str:
    """Return the name of the belief about a field, such as `order #W7731 · status`."""
    record, arguments = field.record, result.entry.arguments
    thing = name_of(record)
    # What a result doesn't name by an id is the thing whose id it was asked for.
    ids = [each for each in leaves(arguments) if name_words(each[0])[-1:] == ("id",)]
    if len(ids) == 1 and str(ids[0][1]) not in thing and "*" not in record.path:
        thing = _named(ids[0][0], str(ids[0][1]), [])
    is_whole = record.identity or record.path[-1:] in ((), ("*",)) or record.key == field.name
    parts = (
        [field.name]
        if is_whole or roots_in(record.key) <= roots_in(field.name) | _GROUPING
        else [record.key, field.name]
    )
    what = " ".join(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|[_.]", " ", " ".join(parts)).lower().split())
    return " · ".join(filter(None, (thing, what or otherwise)))
