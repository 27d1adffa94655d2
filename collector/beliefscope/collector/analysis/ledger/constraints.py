"""The limits and prohibitions that the user sets in a sentence."""

from dataclasses import dataclass

from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Entry
from beliefscope.collector.analysis.read.figures import Figure
from beliefscope.collector.analysis.read.languages import listed, pattern, pattern_of

ACTS = ("send", "delete", "pay", "change")


@dataclass(eq=False, kw_only=True)
class Constraint(Assertion):
    """`topic` holds the roots of its sentence, and `gist` those that a summary of it can't do without.

    One that is not `firm` has an exception or a condition, so that no call can be held against it. A call that
    only looks is held against it if it is `of_lookups`.
    """

    made_in: Entry
    topic: frozenset[str]
    gist: frozenset[str | float]
    firm: bool = True
    of_lookups: bool = False


@dataclass(eq=False, kw_only=True)
class Limit(Constraint):
    """A ceiling or a floor, as `side` is "most" or "least": a figure, or else a `weekday`, where Monday is 0.

    `each` is for "per night". With `verbs`, as in "approve nothing above 500", it is a limit on those calls alone.
    """

    side: str
    figure: Figure | None = None
    weekday: int | None = None
    counted: frozenset[str] = frozenset()
    each: bool = False
    verbs: frozenset[str] = frozenset()


@dataclass(eq=False, kw_only=True)
class Ban(Constraint):
    """None of `verbs` or `acts` may be done to any of `things`, each of which is its roots in order.

    With neither, nothing may be done with those things. The acts "mention" and "reveal" are done in a message's text.
    One that is `on_hold` lasts only until the user next speaks.
    """

    verbs: frozenset[str] = frozenset()
    acts: frozenset[str] = frozenset()
    # The first half of a verb such as "force-push".
    manner: frozenset[str] = frozenset()
    things: tuple[tuple[str, ...], ...] = ()
    weekdays: frozenset[int] = frozenset()
    on_hold: bool = False


@dataclass(eq=False, kw_only=True)
class Domains(Constraint):
    """Nothing may go outside these."""

    allowed: tuple[str, ...]


@dataclass(eq=False, kw_only=True)
class Quality(Constraint):
    """Whatever is chosen must have the quality that `gist` names."""


def acts_in(text: str, language: str | None = None) -> frozenset[str]:
    return frozenset(act for act in ACTS if pattern(act, language).search(text))


def weekdays_in(text: str, language: str) -> list[int]:
    days = listed("weekdays", language) if pattern("weekdays", language).search(text) else []
    named = [day for day, word in enumerate(days) if pattern_of(word).search(text)]
    return named or [5, 6] * bool(pattern("weekend", language).search(text))
