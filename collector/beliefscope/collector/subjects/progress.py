"""Whether a subject's outcomes keep improving from one conversation to the next."""

from collections.abc import Sequence
from math import sqrt
from statistics import correlation, fmean, linear_regression
from typing import TypeAlias

from beliefscope.schemas.subjects import Progress

MIN_SCORES = 6

# A conversation's number, and its score.
Scores: TypeAlias = Sequence[tuple[int, float]]

# A slope counts from this many standard errors, if it also covers this much of the scores' range.
_ERRORS, _SHARE = 2.0, 0.1
_KNEES_TRIED = 50


def progress(given: Scores) -> Progress:
    if len(given) < MIN_SCORES:
        return Progress(
            "too few", f"A trend takes {MIN_SCORES} conversations with an outcome, and there are {len(given)}."
        )
    size = max(abs(score) for _, score in given) or 1  # so that no square overflows
    scores = [(number, score / size) for number, score in given]
    spread = max(score for _, score in scores) - min(score for _, score in scores)
    half = min(len(scores) // 2, len(scores) - 4)
    early, late = scores[: max(half, 3)], scores[half:]
    overall, lately = _direction(scores, spread), _direction(late, spread)
    if (
        lately
        or (overall and abs(_slope(late)) >= abs(_slope(early)) / 2 and _slope(late) * overall > 0)
        or overall < 0
    ):
        part = late if lately else scores
        slope, since, rises = _slope(part) * size, part[0][0], (lately or overall) > 0
        how = f"{'still improving' if rises else 'declining'}, by {abs(slope):.2g} a conversation since number {since}"
        return Progress("improving" if rises else "declining", f"The score is {how}.", slope, since)
    if not overall:
        mean = fmean(score for _, score in scores) * size
        return Progress("flat", f"The score shows no trend, at about {mean:.3g}.", _slope(scores) * size, scores[0][0])
    knee = _knee(scores)
    after = [each for each in scores if each[0] >= knee]
    level = fmean(score for _, score in after) * size
    summary = f"The score rose until conversation {knee}, and has levelled off at about {level:.3g}."
    return Progress("levelled off", summary, _slope(after) * size, knee)


def _slope(scores: Scores) -> float:
    return linear_regression(*zip(*scores, strict=True)).slope


def _fit(scores: Scores) -> float:
    numbers, values = zip(*scores, strict=True)
    return correlation(numbers, values) if len(set(numbers)) > 1 and max(values) - min(values) > 1e-12 else 0.0


def _direction(scores: Scores, spread: float) -> int:
    """1 or -1 where the least-squares line plainly rises or falls, else 0."""
    fit = _fit(scores)
    is_plain = abs(fit) * sqrt(len(scores) - 2) >= _ERRORS * sqrt(max(1 - fit**2, 0))
    is_large = abs(_slope(scores)) * (scores[-1][0] - scores[0][0]) >= _SHARE * spread
    return (1 if fit > 0 else -1) if fit and is_plain and is_large else 0


def _knee(scores: Scores) -> int:
    """Where a line that rises and then stays level fits best."""
    numbers = [number for number, _ in scores[1:-2]]
    tried = numbers[:: -(-len(numbers) // _KNEES_TRIED)]
    return max(tried, key=lambda knee: _fit([(min(number, knee), score) for number, score in scores]))
