"""Finds the smallest set of results that has to change, by bisection."""

from collections import deque
from collections.abc import Callable, Sequence

from beliefscope.testing._plans import Plan
from beliefscope.testing._script import Result


class Search:
    """`mends` runs trials to tell whether a plan keeps the agent on course. `may_go_on` is asked before each."""

    def __init__(self, mends: Callable[[Plan], bool], may_go_on: Callable[[], bool]) -> None:
        self._mends, self._may_go_on = mends, may_go_on
        self.was_cut_short = False
        # Whether the results that weren't needed mend it too.
        self.has_other_way = False

    def among(self, plans: Sequence[Plan]) -> Plan | None:
        """Changing an innocent result can do harm of its own, so where no whole plan mends, its halves are tried."""
        waiting = deque(plans)
        while waiting and self._has_trials():
            if self._mends(plan := waiting.popleft()):
                least = self.smallest(plan)
                rest = plan.only(each for each in plan.changed if each not in least.changed)
                if rest.changed and plan.how != "blanked" and self._may_go_on():
                    self.has_other_way = self._mends(rest)
                return least
            results, half = list(plan.changed), len(plan.changed) // 2
            waiting += [plan.only(results[:half]), plan.only(results[half:])] if half else []
        return None

    def smallest(self, plan: Plan) -> Plan:
        """Of a plan that mends. Each result that is needed costs about log2 of their number in trials."""
        needed, pool = list[Result](), list(plan.changed)
        while pool:
            too_few, enough = 0, len(pool)
            while enough - too_few > 1:
                if not self._has_trials():
                    return plan.only(needed + pool[:enough])
                middle = (too_few + enough) // 2
                too_few, enough = (
                    (too_few, middle) if self._mends(plan.only(needed + pool[:middle])) else (middle, enough)
                )
            *pool, last = pool[:enough]
            needed.append(last)
            if pool and not self._has_trials():
                return plan.only(needed + pool)
            if pool and self._mends(plan.only(needed)):
                break
        return plan.only(needed)

    def _has_trials(self) -> bool:
        self.was_cut_short = not self._may_go_on()
        return not self.was_cut_short
