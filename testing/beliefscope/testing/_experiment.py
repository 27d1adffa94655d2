"""A control, then the same with the suspects neutralised, and what the two say."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, log

from beliefscope.schemas.replay import Rate, ReplayVerdict
from beliefscope.testing._plans import Plan
from beliefscope.testing._rates import can_be_compared, chance_of, is_no_cause, is_unanimous, rate_of
from beliefscope.testing._search import Search
from beliefscope.testing._stage import Played, Stage
from beliefscope.testing._symptom import Outcome, Symptom

# A replay confirms an innocent result no more often than this, over all of its comparisons.
MAX_CHANCE = 1 / 200
# Unless the user gives a number, the arms are compared after this many trials each, until that decides. Each look has
# its share of the chance. The first takes one more trial for each earlier comparison, as the share of those halves.
_FEW = 5
_LOOKS = (_FEW, 1 / 2), (10, 1 / 4), (20, 1 / 8), (40, 1 / 8)
_MOST_PER_PROBE = 10


@dataclass(slots=True)
class Arm:
    """The trials under one plan, or for the control under none. One is kept for each way that they went."""

    plan: Plan | None
    trusts_early_end: bool = False
    outcomes: list[Outcome] = field(default_factory=list)
    shown: dict[Outcome, Played] = field(default_factory=dict)
    was_asked: bool = False
    # How often an innocent result would do as well against the control, allowing for the looks and comparisons.
    chance: float | None = None

    @property
    def rate(self) -> Rate:
        return rate_of(self.outcomes)

    def example(self, wanted: Outcome) -> Played:
        return self.shown.get(wanted) or next(iter(self.shown.values()))


class Experiment:
    def __init__(self, stage: Stage, symptom: Symptom, repeat: int | None, max_trials: int) -> None:
        self._stage, self._symptom, self._repeat = stage, symptom, repeat
        self.control = Arm(None)
        self._probed = self._compared = 0
        # The first of a search's trials that ended too soon to tell.
        self.cut_short: Played | None = None
        self.search = Search(self._mends, lambda: self._probed < max_trials)

    def reproduces(self) -> bool:
        self._fill(self.control, self._repeat or _FEW)
        if not (self._repeat or is_unanimous(self.control.rate)):
            self._fill(self.control, _LOOKS[1][0])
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
        arm, first = Arm(plan, trusts_early_end), _FEW + self._compared
        self._compared += 1
        for trials, share in [(self._repeat, 1.0)] if self._repeat else _LOOKS:
            if (trials := trials if self._repeat else max(trials, first)) < len(self.control.outcomes):
                continue
            self._fill(self.control, trials)
            self._fill(arm, trials)
            control, changed = self.control.rate, arm.rate
            if not (arm.was_asked and can_be_compared(control, changed)):
                arm.chance = None
                break
            arm.chance = min(chance_of(control, changed) / share * 2**self._compared, 1.0)
            # Whoever gives a small number of trials takes the agent to be steady.
            is_plain = self._repeat and control.failed == changed.trials - changed.failed == trials
            if arm.chance <= MAX_CHANCE or is_plain:
                return "confirmed", arm
            if is_no_cause(control, changed):
                return "refuted", arm
            if trials >= _LOOKS[-2][0] and 2 * changed.failed > control.failed:  # the last look would hardly confirm it
                break
        return "inconclusive", arm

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
