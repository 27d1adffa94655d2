"""Whether a write goes against a constraint that its agent never saw.

With no agent's own use to go by, as `breaches` has, every word of the constraint's name must fit the call.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

from beliefscope.collector.analysis.read.difference import difference, masked_apart
from beliefscope.collector.analysis.read.english.names import (
    CEILING,
    EXCLUDING,
    FLOOR,
    GIVING_BACK,
    MONEY,
    PRICE,
    SETTING,
    SPENDING,
    VAGUE,
)
from beliefscope.collector.analysis.read.english.verbs import changes_things
from beliefscope.collector.analysis.text.terms import (
    gist,
    is_scalar,
    is_sentence,
    leaves,
    name_gist,
    shape,
    terms_of,
    words,
)
from beliefscope.schemas.belief import Json, name_words
from beliefscope.schemas.run import Call

# A limit that names no currency is taken to be in one of about the dollar's size.
_LIKE_THE_DOLLAR = words("usd eur gbp chf cad aud nzd sgd")
_SUM = re.compile(r"\s*[$€£]?\s?(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(\.\d{1,4})?\s?(?:[$€£]|USD|EUR|GBP)?\s*")


def violation(call: Call, key: str, held: Json) -> tuple[str, Json] | None:
    """The field at fault, and its value."""
    name, tool = name_gist(key), gist(name_words(call.tool))
    if name & EXCLUDING:
        barred = {terms_of(leaf) for _, leaf in leaves(held) if isinstance(leaf, str)} - {()}
        is_act = changes_things(call) and not tool & EXCLUDING
        given = ((field, value) for field, value in leaves(call.arguments) if not name_gist(field) & EXCLUDING)
        return next((each for each in given if is_act and terms_of(each[1]) in barred), None)
    if name & (CEILING | FLOOR):
        return next(
            (each for each in _fields(call) if _is_past(each[1], held, name) and _bounds(name, each[0], call)), None
        )
    if not is_scalar(held) or is_sentence(held) or name <= VAGUE or SETTING & set(name_words(call.tool)):
        return None
    named = ((field, value) for field, value in leaves(call.arguments) if name_gist(field) == name)
    return next((each for each in named if _differs(key, held, each[1])), None)


def is_bound(key: str) -> bool:
    return bool(name_gist(key) & (CEILING | FLOOR))


def _fields(call: Call) -> Iterator[tuple[str, Json]]:
    """A booking by id shows its price only in the result."""
    given = list(leaves(call.arguments))
    yield from given
    if isinstance(call.result, dict) and not any(name_gist(field) & MONEY for field, _ in given):
        yield from ((field, value) for field, value in call.result.items() if name_gist(field) <= PRICE)


def _is_past(value: Json, bound: Json, name: frozenset[str]) -> bool:
    given, limit = _measure(value), _measure(bound)
    if given is None or limit is None or given[0] != limit[0]:
        return False
    return given[1] > limit[1] if name & CEILING else given[1] < limit[1]


def _measure(value: Json) -> tuple[str, Decimal] | None:
    if type(value) in (int, float):
        return "number", Decimal(value)
    if isinstance(value, str) and (found := _SUM.fullmatch(value)):
        return "number", Decimal(found[1].replace(",", "") + (found[2] or ""))
    terms = terms_of(value) if isinstance(value, str) and len(value) < 40 else ()
    return ("date", Decimal(terms[0].replace("-", ""))) if terms and shape(terms[0]) == "date" else None


def _bounds(name: frozenset[str], field: str, call: Call) -> bool:
    of_what, own, tool = name - CEILING - FLOOR, name_gist(field), gist(name_words(call.tool))
    texts = [value for _, value in leaves(call.arguments) if isinstance(value, str) and len(value) < 80]
    if not own or not of_what - MONEY <= own | tool | gist(terms_of(texts)):
        return False
    if not own & MONEY:
        # A lowest rating is for choosing things, and says nothing of the one in a review.
        return own <= of_what and bool(name & CEILING or tool & SPENDING)
    currencies = [str(value).lower() for each, value in leaves(call.arguments) if "currency" in name_words(each)]
    if not own - MONEY <= of_what or not all(each in _LIKE_THE_DOLLAR | of_what for each in currencies):
        return False
    is_about_money = bool(of_what & MONEY) or "budget" in name
    return bool(of_what & tool or (is_about_money and tool & SPENDING and not tool & GIVING_BACK))


def _differs(key: str, held: Json, value: Json) -> bool:
    change = difference(key, held, value) if is_scalar(value) and not is_sentence(value) else None
    return change is not None and not masked_apart(change)
