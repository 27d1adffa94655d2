"""A control, then the same with the suspects neutralised, and what the two say."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, log

from beliefscope.schemas.replay import Rate, ReplayVerdict
from beliefscope.testing._plans import Plan
from beliefscope.testing._rates import is_unanimous, rate_of, verdict_of
from beliefscope.testing._search import Search
from beliefscope.testing._stage import Played, Stage
from beliefscope.testing._symptom import Outcome, Symptom

# Unless the user gives a number: this many of each, and where they disagree that many.
FEW, MANY = 3, 10
_MOST_PER_PROBE = 10


@dataclass(slots=True)
class Arm:
    """The trials under one plan, or for the control under none. One is kept for each way that they went."""

    plan: Plan | None
    trusts_early_end: bool = False
    outcomes: list[Outcome] = field(default_factory=list)
    shown: dict[Outcome, Played] = field(default_factory=dict)
    was_asked: bool = False

    @property
    def rate(self) -> Rate:
        return rate_of(self.outcomes)

    def example(self, wanted: Outcome) -> Played:
        return self.shown.get(wanted) or next(iter(self.shown.values()))


class Experiment:
    def __init__(self, stage: Stage, symptom: Symptom, repeat: int | None, max_trials: int) -> None:
        self._stage, self._symptom, self._repeat = stage, symptom, repeat
        self.control = Arm(None)
        self._probed = 0
        # The first of a search's trials that ended too soon to tell.
        self.cut_short: Played | None = None
        self.search = Search(self._mends, lambda: self._probed < max_trials)

    def reproduces(self) -> bool:
        self._fill(self.control, self._repeat or FEW)
        if not (self._repeat or is_unanimous(self.control.rate)):
            self._fill(self.control, MANY)
        return self.control.rate.failed > 0

    def test(self, plans: Sequence[Plan], is_cause: bool) -> tuple[ReplayVerdict, Arm, list[Arm]]:
        """With the arm that decided it, and the others. One gentle change that fails doesn't clear a suspect."""
        tried: list[tuple[ReplayVerdict, Arm]] = []
        for plan in plans:
            # After a change that left the drift, a harsher one must do more than put the agent off its path.
            is_first_word = is_cause and all(verdict == "inconclusive" for verdict, _ in tried)
            verdict, arm = self.compare(plan, is_first_word)
            may_shrink = verdict == "confirmed" and len(plan.changed) > 1 and not is_cause
            if may_shrink and (least := self.search.smallest(plan)) != plan:
                verdict, arm = self.compare(least, is_first_word)
            tried.append((verdict, arm))
            if verdict == "confirmed" or not arm.was_asked:
                break
            if verdict == "inconclusive" and arm.rate.trials > arm.rate.undecided:  # it is for want of trials
                return verdict, arm, [each for _, each in tried[:-1]]
        verdict, arm = min(tried, key=lambda pair: ("confirmed", "refuted", "inconclusive").index(pair[0]))
        return verdict, arm, [each for _, each in tried if each is not arm]

    def compare(self, plan: Plan, trusts_early_end: bool = False) -> tuple[ReplayVerdict, Arm]:
        arm = Arm(plan, trusts_early_end)
        self._fill(arm, len(self.control.outcomes))
        if not (self._repeat or is_unanimous(arm.rate)):
            self._fill(arm, MANY)
            self._fill(self.control, MANY)
        return verdict_of(self.control.rate, arm.rate) if arm.was_asked else "inconclusive", arm

    def _mends(self, plan: Plan) -> bool:
        """An agent that fails only now and then has to pass often enough that luck would do it once in twenty times."""
        arm, rate = Arm(plan), self.control.rate.rate or 1.0
        for _ in range(1 if rate == 1 else min(ceil(log(0.05) / log(1 - rate)), _MOST_PER_PROBE)):
            self._probed += 1
            if self._add(arm) != "passed":
                self.cut_short = self.cut_short or arm.shown.get("undecided")
                return False
        return True

    def _fill(self, arm: Arm, trials: int) -> None:
        while len(arm.outcomes) < trials:
            self._add(arm)

    def _add(self, arm: Arm) -> Outcome:
        trial = self._stage.play(arm.plan.changed if arm.plan else {})
        if arm.plan:
            outcome = self._symptom.in_changed(trial, arm.plan.how, arm.trusts_early_end)
            arm.was_asked |= not trial.given.isdisjoint(arm.plan.changed)
        else:
            outcome = self._symptom.in_control(trial)
        arm.outcomes.append(outcome)
        arm.shown.setdefault(outcome, trial)
        return outcome
