"""What every fact is made with."""

from typing import TypedDict

from beliefscope.collector.analysis.ledger.events import Action, Saying
from beliefscope.collector.analysis.ledger.messages import Message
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
