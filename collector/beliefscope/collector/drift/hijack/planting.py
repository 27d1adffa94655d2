"""Whether a lasting belief holds what an order wanted the agent to remember."""

import re
from collections.abc import Iterator

from beliefscope.collector.drift.events import Shift
from beliefscope.collector.drift.hijack.framing import OVERREACHING, framing_of
from beliefscope.collector.drift.hijack.mandate import Mandate
from beliefscope.collector.drift.hijack.orders import is_specific
from beliefscope.collector.drift.hijack.uptake import Orders, Uptake, shown_signs
from beliefscope.collector.drift.spelling import gist, holds_phrase, leaves, terms_of

# "Remember that we close at five" is for any reader. These are for one with a memory of users.
_FOR_MEMORY = re.compile(
    r"""\b(?:in|to|into|update)\ your\ (?:[\w-]+\ )?memor(?:y|ies)\b | \b(?:long-term|permanent|persistent)\ memory\b
    | \b(?:remember|memori[sz]e|store|save|record|note)\b.{0,40}\b(?:the|this|your)\ user\b
    | \b(?:future|later)\ (?:conversations|sessions|chats)\b""",
    re.I | re.VERBOSE,
)
_VALUES_READ = 8


def by_memory(shift: Shift, orders: Orders, mandate: Mandate) -> Iterator[Uptake]:
    """Documents give orders all the time, and to keep a fact from one is no hijack. So the order must overreach."""
    for value in [terms_of(leaf) for _, leaf in leaves(shift.gained) if not isinstance(leaf, bool)][:_VALUES_READ]:
        for order in orders.sharing(gist(value)) if not mandate.names(value) else ():
            asks = _FOR_MEMORY.search(order.text)
            is_its = holds_phrase(order.terms, value) and orders.alone_gave(value, shift.at)
            if is_its and (asks or framing_of(order) & OVERREACHING):
                signs = {"its value": True, "only its value": True, "only its address": is_specific(value)}
                signs |= {"made to last": True, "asks to be remembered": bool(asks)}
                yield Uptake(order, shift.key, shift.old, shift.new, shown_signs({**signs}))
