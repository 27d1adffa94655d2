"""A project's vocabulary for lasting beliefs. The collector enforces it, and the SDK checks against it early."""

import json
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Final, Literal

from beliefscope.schemas.belief import BeliefKind, Json, without_kind
from beliefscope.schemas.text import preview

MAX_CLAIM_SIZE: Final = 16_384

ValueType = Literal["any", "text", "number", "integer", "boolean", "list", "object"]

_TYPES: dict[ValueType, tuple[str, tuple[type, ...]]] = {
    "text": ("a text", (str,)),
    "number": ("a number", (int, float)),
    "integer": ("a whole number", (int,)),
    "boolean": ("true or false", (bool,)),
    "list": ("a list", (list,)),
    "object": ("an object", (dict,)),
}


@dataclass(frozen=True, slots=True)
class Term:
    """What the ontology says of a key, or of all that fit a shell pattern. `half_life` is in seconds."""

    type: ValueType = "any"
    kind: BeliefKind | None = None
    aliases: tuple[str, ...] = ()
    critical: bool = False
    values: tuple[Json, ...] = ()
    min: float | None = None
    max: float | None = None
    scope: tuple[str, ...] | None = None
    half_life: float | None = None
    description: str = ""


_UNLISTED = Term()


@dataclass(frozen=True)
class Ontology:
    """Where it has no keys, or allows `other_keys`, a key that it doesn't list stands for itself."""

    keys: dict[str, Term] = field(default_factory=dict)
    other_keys: bool = False
    half_life: float | None = None

    def lists(self, key: str) -> bool:
        return self.resolve(key)[1] is not _UNLISTED

    def resolve(self, key: str) -> tuple[str, Term]:
        """The canonical key, and its term."""
        if not self.keys:
            return key, _UNLISTED
        if name := self._names.get(key.casefold()) or self._names.get(without_kind(key).casefold()):
            return name, self.keys[name]
        return key, next((self.keys[each] for each in self._patterns if fnmatchcase(key, each)), _UNLISTED)

    def spelled(self, key: str, value: Json) -> Json:
        """As the key's `values` have it."""
        return next((each for each in self.resolve(key)[1].values if same_value(value, each)), value)

    def refusal(self, key: str, value: Json) -> str | None:
        """Why a claim is invalid, if it is."""
        name, term = self.resolve(key)
        if term is _UNLISTED and self.keys and not self.other_keys:
            return f"the ontology has no key {preview(key)}"
        if value is None:
            return f"{preview(name)} has no value; retract it instead"
        if term.type != "any" and type(value) not in _TYPES[term.type][1]:
            return f"{preview(name)} must be {_TYPES[term.type][0]}, not {_shown(value)}"
        if term.values and not any(same_value(value, each) for each in term.values):
            return f"{preview(name)} must be one of {preview(list(term.values), 200)}, not {_shown(value)}"
        if term.min is not None and value < term.min:
            return f"{preview(name)} must be at least {term.min:,.15g}, not {_shown(value)}"
        if term.max is not None and value > term.max:
            return f"{preview(name)} must be at most {term.max:,.15g}, not {_shown(value)}"
        return None

    @cached_property
    def _names(self) -> dict[str, str]:
        exact = (name for name in self.keys if not is_pattern(name))
        return {each.casefold(): name for name in exact for each in (name, *self.keys[name].aliases)}

    @cached_property
    def _patterns(self) -> list[str]:
        return sorted(filter(is_pattern, self.keys), key=len, reverse=True)


def is_pattern(key: str) -> bool:
    return "*" in key


def oversize(value: Json) -> str | None:
    if len(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)) <= MAX_CLAIM_SIZE:
        return None
    return f"its value is over {MAX_CLAIM_SIZE:,} characters"


def same_value(one: Json, other: Json) -> bool:
    return value_key(one) == value_key(other)


def value_key(value: Json) -> object:
    """Equal for values that differ only in case, spacing, the order of fields, or as 500 does from 500.0."""
    if isinstance(value, str):
        return " ".join(value.casefold().split())
    if isinstance(value, list):
        return tuple(map(value_key, value))
    if isinstance(value, dict):
        return frozenset((name, value_key(item)) for name, item in value.items())
    return (bool, value) if isinstance(value, bool) else value


def _shown(value: Json) -> str:
    return f"“{preview(value, 60)}”" if isinstance(value, str) else preview(value, 60)
