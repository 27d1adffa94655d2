"""The numbers, dates, times and ids that a message gives, each under the name of what it is."""

import re
from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.counterparts import counterpart_of
from beliefscope.collector.analysis.ledger.facts import Fact, FigureFact
from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import belief_about
from beliefscope.collector.analysis.ledger.operands import Operands
from beliefscope.collector.analysis.readers.facts.made import place
from beliefscope.collector.analysis.text.words import root_of
from beliefscope.schemas.belief import Json


def figure_facts(at_hand: Operands, others: list[Fact]) -> Iterator[FigureFact]:
    """`others` have been read from the message already."""
    message = at_hand.message
    in_call = message.is_argument
    taken = {(each.statement, each.value) for each in others}
    for mention in at_hand.mentions:
        figure, statement, source = mention.figure, mention.statement, mention.source
        if not _is_asserted(mention) or (statement, value_of(mention)) in taken:
            continue
        if in_call and not (
            source and not source.result.is_told and (mention.is_distinctive or mention.names & source.reading.names)
        ):
            continue
        counterpart = None if in_call else counterpart_of(mention)
        about = counterpart.found if counterpart else source
        if not counterpart and about and about.field is about.field.record.identity and figure.is_identifier:
            continue  # it only says which thing is meant
        if not (about or mention.sum or mention.is_distinctive or figure.unit or figure.value > 9 or figure.step < 1):
            continue
        is_named = (
            about
            and about.field.name
            and not about.field.is_prose
            and not about.result.is_told
            and not about.result.sum
        )
        yield FigureFact(
            **place(message, statement),
            belief=belief_about(about.field) if about and is_named else _name(mention),
            value=value_of(mention),
            result=about.result if about else None,
            mention=mention,
            at_hand=at_hand,
            counterpart=counterpart,
        )


def value_of(mention: Mention) -> Json:
    figure = mention.figure
    if figure.kind != "number" or figure.is_identifier or (figure.unit and figure.text[0] in "$€£"):
        return figure.text
    return int(figure.value) if figure.value == int(figure.value) else figure.value


def _is_asserted(mention: Mention) -> bool:
    """A guess, a question or a range gives no value. What was read from a result is held all the same."""
    is_given = mention.is_firm and not (mention.figure.is_year or mention.is_in_range)
    return is_given or (mention.source is not None and not mention.message.private)


def _name(mention: Mention) -> str:
    """The words before the figure, such as "total price", or else those after it."""
    before, _, after = mention.label.partition("…")
    for part, kept in ((before, slice(-3, None)), (after, slice(2))):
        if telling := [word for word in re.findall(r"[^\W\d_][\w'-]*", part) if root_of(word.partition("'")[0])][kept]:
            return " ".join(telling).lower()[:60]
    return "amount" if mention.figure.unit and mention.figure.unit.is_money else mention.figure.kind
