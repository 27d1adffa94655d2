"""What every fact is made with."""

from typing import TypedDict

from beliefscope.collector.analysis.ledger.events import Action, Saying
from beliefscope.collector.analysis.ledger.facts import WordFact
from beliefscope.collector.analysis.ledger.grounding.messages import Message, Thing, belief_about
from beliefscope.collector.analysis.read.records import Field
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import preview


class Place(TypedDict):
    at: int
    run: Run
    step: int
    made_in: Saying | Action
    quote: str
    message: Message
    statement: Statement


def place(message: Message, statement: Statement) -> Place:
    event, quote = message.event, preview(statement.text, 400)
    return Place(
        at=event.at, run=event.run, step=event.step, made_in=event, quote=quote, message=message, statement=statement
    )


def word_fact(message: Message, statement: Statement, thing: Thing, field: Field, value: str, agrees: bool) -> WordFact:
    belief = belief_about(thing.result, field, "status")
    return WordFact(
        **place(message, statement), belief=belief, value=value, result=thing.result, field=field, agrees=agrees
    )
