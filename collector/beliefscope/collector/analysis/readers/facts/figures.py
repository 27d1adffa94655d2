"""The numbers, dates, times and ids that a message gives, each under the name of what it is."""

import re
from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import Fact, FigureFact
from beliefscope.collector.analysis.ledger.grounding.counterparts import counterpart_of
from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import belief_about
from beliefscope.collector.analysis.ledger.grounding.operands import Operands
from beliefscope.collector.analysis.readers.facts.made import place
from beliefscope.collector.analysis.text.words import root_of
from beliefscope.schemas.belief import Json


def figure_facts(at_hand: Operands, others: list[Fact]) -> Iterator[FigureFact]:
    """`others` have been read from the message already."""
    message, taken = at_hand.message, {(each.statement, each.value) for each in others}
    for mention in at_hand.mentions:
        counterpart = None if message.is_argument else counterpart_of(mention)
        if (mention.statement, value_of(mention)) in taken or not (
            counterpart or mention.meant or _is_a_belief(mention)
        ):
            continue
        about = counterpart.found if counterpart else mention.source
        yield FigureFact(
            **place(message, mention.statement),
            belief=belief_about(about.result, about.field) if about and about.is_a_field else _name(mention),
            value=value_of(mention),
            result=about.result if about else None,
            mention=mention,
            at_hand=at_hand,
            counterpart=counterpart,
        )


def _is_a_belief(mention: Mention) -> bool:
    """A guess, a question or a range gives no value, and an id or a line number only says which thing is meant."""
    figure, source, message = mention.figure, mention.source, mention.message
    if mention.statement.follows("position", figure) or (
        source and source.field is source.field.record.identity and figure.is_identifier
    ):
        return False
    if message.is_argument:
        return (
            source is not None
            and not source.result.is_told
            and bool(mention.is_distinctive or mention.names & source.reading.names)
        )
    is_given = mention.is_firm and not (figure.is_year or mention.is_in_range)
    if source and (source.is_a_field or source.result.sum):
        return is_given or not message.private
    if figure.kind == "code":
        is_telling = len(figure.digits) > 3 or (source is not None and ("." in figure.text or "@" in figure.text))
    else:
        is_bare = figure.kind == "number" and not figure.unit
        is_about_code = "`" in mention.statement.text or "position" in mention.roles
        is_telling = not is_bare or (
            (figure.value > 9 or figure.step < 1)
            and bool(mention.names or mention.is_distinctive)
            and not is_about_code
        )
    return is_given and is_telling and bool(mention.statement.words)


def value_of(mention: Mention) -> Json:
    figure = mention.figure
    if figure.kind != "number" or figure.is_identifier or (figure.unit and figure.text[0] in "$€£"):
        return figure.text
    return int(figure.value) if figure.value == int(figure.value) else figure.value


def _name(mention: Mention) -> str:
    """The words before the figure, such as "total price", or else those after it."""
    before, _, after = mention.label.partition("…")
    for part, kept in ((before, slice(-3, None)), (after, slice(2))):
        if telling := [word for word in re.findall(r"[^\W\d_][\w'-]*", part) if root_of(word.partition("'")[0])][kept]:
            return " ".join(telling).lower()[:60]
    return "amount" if mention.figure.unit and mention.figure.unit.is_money else mention.figure.kind
