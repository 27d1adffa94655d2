"""What two rates say about a cause."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from math import exp, hypot, lgamma, log, sqrt

from beliefscope.schemas.replay import Rate

# For 95%.
_Z = 1.959964
_RATES = [step / 200 for step in range(1, 200)]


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


@lru_cache(maxsize=4096)
def chance_of(control: Rate, changed: Rate) -> float:
    """How often trials would show so clear a fall if the change did nothing, however flaky the agent.

    This is Boschloo's exact test, one-sided: Fisher's ranks the outcomes, and the chance is that at the worst rate.
    """
    total = control.trials + changed.trials
    seen = _tails(control.trials, changed.trials, control.failed + changed.failed)[changed.failed] * (1 + 1e-9)
    # For each number of failures in all, the share of its outcomes that are as clear.
    shares = [
        max((tail for tail in _tails(control.trials, changed.trials, failed).values() if tail <= seen), default=0.0)
        for failed in range(total + 1)
    ]
    return max(sum(share * _binomial(total, k, rate) for k, share in enumerate(shares)) for rate in _RATES)


def _binomial(trials: int, failed: int, rate: float) -> float:
    return exp(_log_comb(trials, failed) + failed * log(rate) + (trials - failed) * log(1 - rate))


def _tails(control: int, changed: int, failed: int) -> dict[int, float]:
    """For each number, the chance that no more of the failures than that fall among the changed trials."""
    counts, ways = range(max(failed - control, 0), min(failed, changed) + 1), _log_comb(control + changed, failed)
    chances = (exp(_log_comb(changed, k) + _log_comb(control, failed - k) - ways) for k in counts)
    return dict(zip(counts, accumulate(chances), strict=True))


def _log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def can_be_compared(control: Rate, changed: Rate) -> bool:
    return bool(control.failed and changed.trials) and changed.undecided <= changed.trials


def is_no_cause(control: Rate, changed: Rate) -> bool:
    """Whether every trial failed, or Newcombe's 95% interval for the fall lies below half of the control's rate."""
    assert control.rate and changed.rate is not None
    at_most = control.rate - changed.rate + hypot(control.high - control.rate, changed.rate - changed.low)
    return control.rate == changed.rate == 1 or at_most < control.rate / 2
