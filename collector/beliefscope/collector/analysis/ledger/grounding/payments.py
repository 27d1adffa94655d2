"""The money that the agent's latest calls moved."""

from collections import Counter
from collections.abc import Iterator

from beliefscope.collector.analysis.ledger.grounding.messages import Message
from beliefscope.collector.analysis.ledger.grounding.results import Found, Result
from beliefscope.collector.analysis.read.cues import roles_in
from beliefscope.collector.analysis.read.records import Record

CENTS = 100
PAYING = frozenset({"charge", "refund"})


def moved_before(message: Message) -> list[tuple[float, Found]]:
    """Return the amounts that this turn's writes added to their records, with refunds below zero."""
    writes = (
        each for each in message.fresh[:8] if not each.entry.effect.looks and each.entry.outcome.state == "worked"
    )
    return [each for result in writes for each in _added(message, result)]


def _added(message: Message, result: Result) -> Iterator[tuple[float, Found]]:
    """Yield the amounts that a result has and the last sight of the same record hadn't."""
    identity, known = result.records.root.identity, Counter[float]()
    for each in (each for each in message.results if identity and each.entry.at < result.entry.at):
        if identity and (other := each.records.root.identity) and other.text == identity.text:
            known.update(amount for amount, _ in _payments(each))
            break
    for amount, found in _payments(result):
        known[amount] -= 1
        if known[amount] < 0:
            yield amount, found


def _payments(result: Result) -> Iterator[tuple[float, Found]]:
    for found in result.amounts[:500]:
        named = roles_in(found.field.name)
        roles = named & PAYING or (_kind(result, found.field.record) if "amount" in named else frozenset())
        if roles and found.figure.value:
            yield -found.figure.value if "refund" in roles else found.figure.signed, found


def _kind(result: Result, record: Record) -> frozenset[str]:
    """What the record says that it is, or else what its list is called or its tool does."""
    said = " ".join(each.text for each in record.fields[:16] if len(each.text) < 20 and not each.readings)
    return roles_in(said) & PAYING or roles_in(" ".join([result.entry.source, *record.path])) & PAYING
