"""A belief, and how its key names it."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, TypeAlias

Json: TypeAlias = Any
BeliefKind = Literal[
    "goal", "fact", "hypothesis", "constraint", "preference", "knowledge", "plan", "risk", "confusion", "habit"
]
Origin = Literal["declared", "derived", "extracted"]

_NAMES_OF_KIND: dict[BeliefKind, str] = {
    "goal": "goal goals subgoal subgoals objective objectives",
    "fact": "fact facts",
    "hypothesis": "hypothesis hypotheses assumption assumptions guess guesses",
    "constraint": "constraint constraints rules restrictions requirements guardrails",
    "preference": "preference preferences prefs",
    "knowledge": "knowledge",
    "plan": "plan plans todo todos",
    "risk": "risk risks",
    "confusion": "confusion confusions",
    "habit": "habit habits",
}
_KIND_OF_NAME = {name: kind for kind, names in _NAMES_OF_KIND.items() for name in names.split()}
# A part of a key with an @ in it, or one that is or ends in a number of its own: `orders.A-1041`, `items.3`, `u1234`.
_NAMES_ONE_THING = re.compile(r"[^@]*@.*|(?:.*[\W_])?\d+|.*\d{3}.*|[0-9a-f]{12,}", re.S)
# In a name made of words, one with a digit, a # or an @ in it, or a code in capitals: `#W7731`, `ZFAQXY`.
_WORD_NAMES_ONE_THING = re.compile(r"[^\d#@]*[\d#@].*|[A-Z]{5,}", re.S)
# It stands between the thing and its property, as in `order #W7731 · status`.
OF_THING = " · "


@dataclass(frozen=True, slots=True)
class Belief:
    """One thing that an agent holds to be so. A `lasting` one is a claim on the run's subject, as of `stated_at`."""

    key: str
    value: Json
    kind: BeliefKind = "fact"
    origin: Origin = "declared"
    confidence: float | None = None
    source: str | None = None
    pinned: bool = False
    expires_at: datetime | None = None
    scope: tuple[str, ...] | None = None
    lasting: bool = False
    # Out of the repr, from which an imported run's trace id is made.
    critical: bool = field(default=False, repr=False)
    stated_at: datetime | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Expectation:
    """A key fact that the agent should hold. `value` is its true value, or null where that isn't known."""

    key: str
    value: Json = None


def name_words(name: str) -> tuple[str, ...]:
    """The lower-case words of a snake_case, camelCase or dotted name."""
    return _words_of_short(name) if len(name) <= 60 else _words_of(name)


def _words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name))


_words_of_short = lru_cache(maxsize=4096)(_words_of)


def kind_of(key: str) -> BeliefKind:
    """The kind that the outermost telling part of a dotted key names, else `fact`."""
    for part in key.split("."):
        words = name_words(part)
        if words and words[-1] in _KIND_OF_NAME:
            return _KIND_OF_NAME[words[-1]]
    return "fact"


def without_kind(key: str) -> str:
    """`budget` for `constraints.budget`, as a watched object has it."""
    first, _, rest = key.partition(".")
    return rest if rest and first.lower() in _KIND_OF_NAME else key


def names_key(name: str, key: str) -> bool:
    """Whether `name` is the key or whole parts of it: `facts` and `days` both name `facts.days`."""
    return f".{name}." in f".{key}."


def pattern_of(key: str) -> str:
    """The key with a * for each part that names one thing, so that findings about like things group together."""
    thing, separator, about = key.partition(OF_THING)
    first, *rest = key.split(".")
    if separator or not rest:
        words = thing.split(" ")
        kept = 0 if separator else 1
        words[kept:] = ["*" if _WORD_NAMES_ONE_THING.fullmatch(word) else word for word in words[kept:]]
        return " ".join(words) + separator + about
    return ".".join([first, *("*" if _NAMES_ONE_THING.fullmatch(part) else part for part in rest)])


def thing_of(key: str) -> str:
    """`order #W7731` for `order #W7731 · status`. A key that names no property is its own thing."""
    return key.partition(OF_THING)[0]
