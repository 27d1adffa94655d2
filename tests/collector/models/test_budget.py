import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.errors import OverBudget
from support.model_server import Spending


class SlowSpending(Spending):
    most = 0

    def spend(self, day, *arguments, **options):
        time.sleep(0.001)
        super().spend(day, *arguments, **options)
        self.most = max(self.most, self.spent(day))


def test_threads_neither_pass_the_cap_nor_give_up_over_each_others_reservations():
    budget = Budget(spending := SlowSpending(), 1000, lambda: 0)

    def request(_):
        try:
            with budget.reserve(400) as reservation:
                time.sleep(0.002)
                reservation.cost = 50
        except OverBudget:
            assert budget.spent() > 600

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(request, range(24)))
    assert (budget.spent(), spending.most <= 1000) == (650, True)


def test_a_cost_that_is_never_known_counts_in_full_until_the_next_day():
    now = [86_000]
    budget = Budget(Spending(), 1000, lambda: now[0])
    with pytest.raises(ConnectionError), budget.reserve(800):
        raise ConnectionError
    with pytest.raises(OverBudget) as raised, budget.reserve(800):
        pass
    now[0] += raised.value.seconds
    with budget.reserve(800):
        assert (now[0], budget.spent()) == (86_400, 800)
