import random

import pytest

from beliefscope.collector.subjects.progress import progress


@pytest.mark.parametrize(
    ("curve", "verdict"),
    [
        (lambda n: 0.3 + n / 50, "improving"),
        (lambda n: 0.3 + min(n, 12) / 25, "levelled off"),
        (lambda n: 0.7, "flat"),
        (lambda n: 0.9 - n / 50, "declining"),
        (lambda n: 0.9 - abs(n - 15) / 30, "declining"),
    ],
)
def test_noisy_curves_are_told_apart(curve, verdict):
    noise = random.Random(7)
    found = [progress([(n, curve(n) + noise.gauss(0, 0.03)) for n in range(1, 31)]).verdict for _ in range(100)]
    assert found.count(verdict) >= 85


def test_the_knee_is_found_in_scores_of_any_size():
    assert progress([(n, min(n, 8) * 1e300) for n in range(1, 21)]).since == 8


def test_few_or_equal_scores_show_no_trend():
    assert progress([(n, n) for n in range(5)]).verdict == "too few"
    assert progress([(n, 0) for n in range(6)]).verdict == "flat"
