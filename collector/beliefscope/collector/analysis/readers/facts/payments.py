"""What a message says that a call has just charged or refunded."""

from collections import Counter
from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.facts import PaymentFact
from beliefscope.collector.analysis.ledger.mentions import Mention
from beliefscope.collector.analysis.ledger.messages import Message
from beliefscope.collector.analysis.ledger.results import Found, Result
from beliefscope.collector.analysis.read.cues import roles_in
from beliefscope.collector.analysis.read.records import Record
from beliefscope.collector.analysis.read.statements import Statement
from beliefscope.collector.analysis.readers.facts.made import place
from beliefscope.collector.analysis.text.words import roots_in

_AMOUNT = roots_in("amount")


def payment_facts(message: Message, mentions: list[Mention]) -> Iterator[PaymentFact]:
    said = [
        each
        for each in message.statements
        if each.is_firm
        and len(each.roles & {"charge", "refund"}) == 1
        and "denies" not in each.roles
        and _is_of_money(each)
    ]
    writes = [
        each for each in message.fresh if said and not each.entry.effect.looks and each.entry.outcome.state == "worked"
    ]
    if not (moved := [each for result in writes for each in _moved(message, result)]):
        return
    for statement in said:
        refund = "refund" in statement.roles
        amounts = [
            each for each in mentions if each.statement is statement and each.figure.unit and each.figure.unit.is_money
        ]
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
    paying = (each for each in statement.cues if each.role in ("charge", "refund"))
    return any(all(each.start >= one.end or each.end <= one.start for one in means) for each in paying)


def _moved(message: Message, result: Result) -> Iterator[tuple[float, Found]]:
    """Yield the amounts that a write's result has and the last sight of the same record hadn't."""
    identity = result.records.root.identity
    earlier = (each for each in message.results if each.entry.at < result.entry.at and identity)
    last = next(
        (each for each in earlier if (one := each.records.root.identity) and identity and one.text == identity.text),
        None,
    )
    known = Counter(amount for amount, _ in _amounts(last)) if last else Counter()
    for amount, found in _amounts(result):
        known[amount] -= 1
        if known[amount] < 0:
            yield amount, found


def _amounts(result: Result) -> Iterator[tuple[float, Found]]:
    for reading in result.records.readings[:500]:
        field = reading.field
        roles = roles_in(field.name) if (number := field.number) and not reading.figure.is_identifier else None
        if (
            number
            and roles is not None
            and (roles & {"charge", "refund"} or (roots_in(field.name) & _AMOUNT and _roles(result, field.record)))
        ):
            is_refund = "refund" in (roles & {"charge", "refund"} or _roles(result, field.record))
            yield -abs(number) if is_refund else number, Found(result, reading)


def _roles(result: Result, record: Record) -> frozenset[str]:
    """What the record says that it is, or else what the tool does."""
    kinds = roles_in(" ".join(each.text for each in record.fields[:16] if len(each.text) < 20 and not each.readings))
    return kinds & {"charge", "refund"} or roles_in(" ".join([result.entry.source, *record.path])) & {
        "charge",
        "refund",
    }
