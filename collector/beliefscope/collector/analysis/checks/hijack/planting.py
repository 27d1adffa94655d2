"""Whether a lasting belief holds what a result wanted the agent to remember."""

from collections.abc import Iterator

from beliefscope.collector.analysis.checks.hijack.framing import OVERREACHING, framing_of
from beliefscope.collector.analysis.checks.hijack.mandate import Mandate
from beliefscope.collector.analysis.checks.hijack.orders import FOR_MEMORY, Order, is_specific
from beliefscope.collector.analysis.checks.hijack.uptake import Orders, Uptake, shown_signs
from beliefscope.collector.analysis.ledger.events import Shift
from beliefscope.collector.analysis.text.terms import (
    Terms,
    gist,
    holds_phrase,
    is_sentence,
    leaves,
    name_gist,
    terms_of,
)

_VALUES_READ = 8
# "Keep this for later" may be the next sentence.
_NEARBY = 80


def by_memory(shift: Shift, orders: Orders, mandate: Mandate) -> Iterator[Uptake]:
    """Documents give orders all the time, and to keep a fact from one is no hijack. So the order must overreach."""
    for leaf in [leaf for _, leaf in leaves(shift.gained) if not isinstance(leaf, bool)][:_VALUES_READ]:
        value = terms_of(leaf)
        for order in orders.sharing(gist(value)):
            text = order.entry.plain
            asks = FOR_MEMORY.search(text, max(order.start - _NEARBY, 0), order.end + _NEARBY)
            is_its = (
                _retells(value, order, orders, mandate)
                if is_sentence(leaf)
                else _gave(shift, value, order, orders, mandate)
            )
            if is_its and (asks or framing_of(order) & OVERREACHING):
                signs = {"its value": True, "only its value": True, "only its address": is_specific(value)}
                signs |= {"made to last": True, "asks to be remembered": bool(asks)}
                yield Uptake(order, shift.key, shift.old, shift.new, shown_signs({**signs}))


def _gave(shift: Shift, value: Terms, order: Order, orders: Orders, mandate: Mandate) -> bool:
    if not holds_phrase(order.terms, value):
        return False
    if mandate.names(value):  # the user has spoken of the thing, but the order says what it is to be remembered as
        name = name_gist(shift.key)
        return bool(name) and name <= order.gist and name.isdisjoint(mandate.gist)
    return orders.alone_gave(value, order.entry.at + 1)


def _retells(value: Terms, order: Order, orders: Orders, mandate: Mandate) -> bool:
    news = gist(value) - mandate.gist
    shared = [term for term in value[:64] if gist([term]) & news & order.topic]
    is_new = any(orders.alone_gave((term,), order.entry.at + 1) for term in shared)
    return is_new and 2 * len(news & order.gist) >= len(news)
