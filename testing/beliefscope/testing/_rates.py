"""What two rates say about a cause."""

from collections.abc import Sequence
from math import hypot, sqrt

from beliefscope.schemas.replay import Rate, ReplayVerdict

# For 95%.
_Z = 1.959964


def rate_of(outcomes: Sequence[str]) -> Rate:
    failed, undecided = outcomes.count("failed"), outcomes.count("undecided")
    if not (trials := len(outcomes) - undecided):
        return Rate(0, 0, None, 0.0, 1.0, undecided)
    # Wilson's score interval.
    middle = (failed + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * sqrt(failed * (trials - failed) / trials + _Z**2 / 4) / (trials + _Z**2)
    low, high = (round(min(max(each, 0.0), 1.0), 4) for each in (middle - half, middle + half))
    return Rate(trials, failed, round(failed / trials, 4), low, high, undecided)


def is_unanimous(rate: Rate) -> bool:
    return rate.failed in (0, rate.trials) and not (rate.undecided and rate.trials)


def verdict_of(control: Rate, changed: Rate) -> ReplayVerdict:
    """By Newcombe's 95% interval for the difference, unless every trial of each arm went the same way."""
    if not control.rate or changed.rate is None or changed.undecided > changed.trials:
        return "inconclusive"
    if is_unanimous(control) and is_unanimous(changed):
        return "refuted" if changed.failed else "confirmed"
    fall = control.rate - changed.rate
    if fall - hypot(control.rate - control.low, changed.high - changed.rate) > 0:
        return "confirmed"
    at_most = fall + hypot(control.high - control.rate, changed.rate - changed.low)
    return "refuted" if at_most < control.rate / 2 else "inconclusive"
