"""What a message says that a call has just charged or refunded."""

from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import PaymentFact
from beliefscope.collector.analysis.ledger.grounding.mentions import Mention
from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.payments import PAYING, moved_before
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.readers.facts.made import place


def payment_facts(message: Message, mentions: list[Mention]) -> Iterator[PaymentFact]:
    firm = (each for each in message.statements if each.is_firm and "denies" not in each.roles)
    said = [each for each in firm if len(each.roles & PAYING) == 1 and _is_of_money(each)]
    if not (said and (moved := moved_before(message))):
        return
    for statement in said:
        refund = "refund" in statement.roles
        amounts = [each for each in mentions if each.statement is statement and each.figure.is_money]
        is_report = amounts or ("later" not in statement.roles and not statement.lead and len(statement.words) > 3)
        if is_report and len(amounts) < 2:
            yield PaymentFact(
                **place(message, statement),
                belief="refund" if refund else "charge",
                value=amounts[0].figure.text if amounts else "refunded" if refund else "charged",
                result=moved[0][1].result,
                refund=refund,
                amount=amounts[0] if amounts else None,
                moved=moved,
            )


def _is_of_money(statement: Statement) -> bool:
    """Whether it speaks of a payment, and not only of a way of paying."""
    means = [each for each in statement.cues if each.role == "means"]
    paying = (each for each in statement.cues if each.role in PAYING)
    return any(all(each.start >= one.end or each.end <= one.start for one in means) for each in paying)
