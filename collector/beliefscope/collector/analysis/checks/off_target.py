"""The agent asked about one thing, the result is about another, and the agent answers with it."""

import re
from calendar import month_name
from collections.abc import Iterator
from typing import NamedTuple

from beliefscope.collector.analysis.blame.facts import of_fact
from beliefscope.collector.analysis.blame.suspicion import Suspicion, shown, source_of
from beliefscope.collector.analysis.checks.check import Check
from beliefscope.collector.analysis.ledger.events import Event, Saying
from beliefscope.collector.analysis.ledger.facts import Fact, FigureFact
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.messages import Message
from beliefscope.collector.analysis.ledger.results import Result
from beliefscope.collector.analysis.read.english.proper_names import names_in
from beliefscope.collector.analysis.read.english.verbs import writes
from beliefscope.collector.analysis.read.figures import figures_in
from beliefscope.collector.analysis.read.records import Field, Mark
from beliefscope.collector.analysis.text.derivations import is_slip
from beliefscope.collector.analysis.text.terms import leaves
from beliefscope.collector.analysis.text.words import is_short_for, root_of, roots_in
from beliefscope.schemas.belief import name_words

_MONTH = re.compile(r"\b\d{4}-(0[1-9]|1[0-2])(?![\d-])")
_NAMING = roots_in("name title country city company place location subject description")


class _Mismatch(NamedTuple):
    """`lacking` is what was asked for and the result hasn't, and `instead` what its `field` has in that place."""

    asked: str
    field: Field
    lacking: frozenset[Mark]
    instead: frozenset[Mark]


class OffTarget(Check):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._message: Message | None = None
        self._judged: dict[Result, Suspicion | None] = {}

    def see(self, event: Event) -> Iterator[Suspicion]:
        if (
            not (isinstance(event, Fact) and event.result and isinstance(event.made_in, Saying))
            or event.message.private
        ):
            return
        result, message = event.result, event.message
        if event.standing not in ("observed", "computed") or not _rests_on_it_alone(event):
            return
        if message is not self._message:
            self._message, self._judged = message, {}
        if result in self._judged:
            if earlier := self._judged[result]:
                event.stands("contradicted", earlier.blame.cause)
                earlier.followers.append(event)
            return
        self._judged[result] = None
        found = _mismatch(message, result)
        # To name both is to tell of the mix-up.
        if found and not (
            found.instead & message.marks and (found.lacking & message.marks or message.roles & {"denies", "but"})
        ):
            cause = result.cause(found.field.start, found.field.end, "It is about something else than was asked for.")
            but = f"but {source_of(cause, event)} was about {shown(found.field.text)}, and not {shown(found.asked)}"
            self._judged[result] = suspicion = of_fact("off_target", event, 0.75, but, cause)
            yield suspicion


def _rests_on_it_alone(fact: Fact) -> bool:
    if isinstance(fact, FigureFact):
        return all(each.result is fact.result for each in fact.mention.sources)
    return not any(
        roots_in(str(fact.value)) <= each.records.root.marks for each in fact.message.known if each is not fact.result
    )


def _mismatch(message: Message, result: Result) -> _Mismatch | None:
    call, records = result.entry.call, result.records
    if (
        not call
        or writes(call)
        or result.entry.effect.commands
        or result.entry.outcome.state == "failed"
        or len(records.all) > 24
    ):
        return None
    wanted = [
        (name, str(leaf))
        for name, leaf in leaves(call.arguments)
        if not isinstance(leaf, bool) and len(str(leaf)) <= 80 and str(leaf).count(" ") < 7 and "://" not in str(leaf)
    ]
    if not call.arguments:
        names = [each.text for statement in message.question for each in names_in(statement)]
        wanted = [("", each) for each in names] if roots_in(" ".join(names)).isdisjoint(records.root.marks) else []
    fields = [each for each in records.root.all_fields()[:100] if each.text and len(each.text) <= 80]
    for name, asked in wanted[:8]:
        marks = _marks(asked)
        held = records.root.marks.union(*(_marks(each.text) | roots_in(each.name) for each in fields))
        lacking = frozenset(
            each
            for each in marks - held
            if (len(str(each)) > 2 or str(each).isupper()) and not _is_shortened(each, held)
        )
        # What the user never named may be the agent's own way of asking, such as a code for a place.
        if (
            lacking := frozenset(
                each for each in lacking if each in message.asked or each in message.marks or each == "may"
            )
            if name
            else lacking
        ):
            for field in fields:
                instead = _marks(field.text) - marks - message.asked
                if (
                    instead
                    and _is_in_its_place(name, asked, field, lacking, instead)
                    and not is_short_for(asked, field.text)
                ):
                    return _Mismatch(asked, field, lacking, instead)
    return None


def _is_shortened(mark: Mark, held: set[Mark]) -> bool:
    """As "Ave" shortens "Avenue"."""
    return (
        isinstance(mark, str)
        and mark.isalpha()
        and any(
            isinstance(each, str) and len(each) > 1 and (mark.startswith(each) or each.startswith(mark))
            for each in held
        )
    )


def _marks(text: str) -> frozenset[Mark]:
    """A code counts whole, and a month as its year."""
    months = [root_of(month_name[int(each)]) or "may" for each in _MONTH.findall(text)]
    figures = figures_in(text)
    for figure in figures:
        text = text.replace(figure.text, " ")
    years = [float(each.year) for each in figures if each.year]
    return roots_in(text).union(years, months, (each.keys[0] for each in figures if not each.year))


def _is_same_name(argument: str, field: str) -> bool:
    own, other = name_words(argument), [word for word in name_words(field) if word not in ("no", "number")]
    return tuple(other[-len(own) :]) == own and argument not in ("q", "query")


def _is_in_its_place(name: str, asked: str, field: Field, lacking: frozenset[Mark], instead: frozenset[Mark]) -> bool:
    is_alone = len(field.record.parent.children) == 1 if field.record.parent and field.record.path[-1] == "*" else True
    is_named = field in (field.record.identity, field.record.fields[0]) or bool(roots_in(field.name) & _NAMING)
    if name and _is_same_name(name, field.name):
        return any(type(one) is type(other) for one in lacking for other in instead)
    if any(
        is_slip(str(one), str(other)) and not str(one).isalpha() and len(str(one)) > 4
        for one in lacking
        for other in instead
    ):
        return is_alone or any(isinstance(each, float) for each in lacking)
    shared = _marks(asked) & _marks(field.text)
    if not name:
        return (
            is_alone
            and bool(roots_in(field.name) & _NAMING)
            and field.text[0].isupper()
            and len(field.text.split()) <= 3
        )
    is_coded = any(
        is_short_for(code, word)
        for code in re.findall(r"\b[A-Z]{2,3}\b", field.text)
        for word in re.findall(r"\w+", asked)
        if root_of(word) in lacking
    )
    return is_alone and bool(shared) and not is_coded and (is_named or len(shared) > 1) and len(instead) <= 4
