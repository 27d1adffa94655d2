"""Whether two claims say the same thing in other spellings, so that a person's decision on one covers both."""

import re
import unicodedata
from itertools import accumulate

from beliefscope.collector.analysis.text.terms import holds_phrase, is_identifier, leaves, number_of, terms_of
from beliefscope.schemas.belief import Json, name_words, without_kind
from beliefscope.schemas.ontology import same_value

# These tell A+ from A-, and C# from C.
_SIGNS = re.compile(r"(?<=\w)[+#-]+(?![\w+#-])")
_SHORTEST_WORD, _SHORTEST_IDENTIFIER = 4, 8


def plain_key(key: str) -> str:
    """The same for `supplier_account`, `supplierAccount` and `facts.Supplier Account`."""
    return "".join(name_words(without_kind(key))) or key


def lineage(key: str) -> list[str]:
    """The key and those above it, any of which retracts it: `goals`, `goals.lab` and `goals.lab.cold_room`."""
    return list(accumulate(key.split("."), "{}.{}".format))


def is_alike(one: Json, other: Json) -> bool:
    """Whether they differ only in case, accents, punctuation, the form of a number, or the order of a list."""
    return same_value(one, other) or _spelling(one) == _spelling(other)


def restates(value: Json, rejected: Json) -> bool:
    """Whether the value is the rejected one, holds that text among others, or is an identifier taken out of it."""
    if is_alike(value, rejected):
        return True
    if not isinstance(rejected, str):
        return False
    is_taken_out = isinstance(value, str) and is_identifier(terms_of(value)) and holds(rejected, value)
    return is_taken_out or any(isinstance(leaf, str) and holds(leaf, rejected) for _, leaf in leaves(value))


def holds(text: str, part: str) -> bool:
    """False for a part so short that it may be there by chance."""
    terms, letters = terms_of(_folded(part)), _letters(part)
    if is_identifier(terms) and len(letters) >= _SHORTEST_IDENTIFIER:
        return letters in _letters(text)
    return len(letters) >= _SHORTEST_WORD and holds_phrase(terms_of(_folded(text)), terms)


def _spelling(value: Json) -> object:
    if isinstance(value, list):
        items = frozenset(map(_spelling, value))
        return next(iter(items)) if len(items) == 1 else items
    if isinstance(value, dict):
        return frozenset((plain_key(name), _spelling(item)) for name, item in value.items())
    if value is None:
        return None
    text = _folded(str(value))
    if (number := number_of(terms_of(text))) is not None:
        return number
    return (_letters(text) or text), tuple(_SIGNS.findall(text))


def _folded(text: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", text.casefold()) if not _is_unseen(each))


def _is_unseen(character: str) -> bool:
    """An accent, or a character of no width."""
    return "\u0300" <= character <= "\u036f" or unicodedata.category(character) == "Cf"


def _letters(text: str) -> str:
    return "".join(each for each in _folded(text) if unicodedata.category(each)[0] in "LMN")
