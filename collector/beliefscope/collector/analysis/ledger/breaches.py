"""Whether a value that is passed to a tool goes against a belief."""

from beliefscope.collector.analysis.read.difference import difference, masked_apart
from beliefscope.collector.analysis.read.english.names import MONEY, SETTING, UPPER_LIMITS
from beliefscope.collector.analysis.text.terms import gist, is_scalar, is_sentence, name_gist
from beliefscope.schemas.belief import Belief, Json, name_words


def is_limit(belief: Belief) -> bool:
    return type(belief.value) in (int, float) and bool(name_gist(belief.key) & UPPER_LIMITS)


def breaches(tool: str, name: str, value: Json, belief: Belief) -> bool:
    """By going over it if it is a limit, and else by being another value under its name."""
    if is_limit(belief):
        return type(value) in (int, float) and value > belief.value and _bounds(belief.key, tool, name)
    comparable = all(is_scalar(each) and not is_sentence(each) for each in (value, belief.value))
    # A tool that sets a value is meant to be given a new one.
    if (
        not comparable
        or not name_gist(name)
        or name_gist(name) != name_gist(belief.key)
        or SETTING & set(name_words(tool))
    ):
        return False
    change = difference(belief.key, belief.value, value)
    return change is not None and not masked_apart(change)


def _bounds(limit: str, tool: str, name: str) -> bool:
    of_what = name_gist(limit) - UPPER_LIMITS
    if of_what & name_gist(name):
        return True
    # `max_refund` bounds the amount of `issue_refund`, and a plain budget bounds any amount.
    is_budget = "budget" in name_words(limit) and of_what <= MONEY
    return bool((is_budget or of_what & gist(name_words(tool))) and name_gist(name) & MONEY)
