"""How often a replay confirms an innocent result, and the true cause, for agents that drift only by chance.

python benchmarks/replay_chance.py [REPLAYS]

The experiment and the search are the real ones. In place of an agent, a seeded coin says whether each trial drifts.
"""

import random
import sys
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any

from beliefscope.testing._experiment import Experiment
from beliefscope.testing._plans import Plan

# With the ways in which they are neutralised, and the number of suspects.
CASES = {"one cause": (3, 1), "four suspects": (5, 4), "a search among 16": (3, 16)}


def replayed(case: str, rate: float, is_guilty: bool, coin: random.Random) -> tuple[bool, int]:
    """Return whether it was confirmed, and after how many trials. A guilty agent never drifts without result 0."""
    trials = []

    def play(changed: Collection[int]) -> SimpleNamespace:
        trials.append(coin.random() < rate and not (is_guilty and 0 in changed))
        return SimpleNamespace(given=set(changed), outcome="failed" if trials[-1] else "passed")

    def outcome(trial: SimpleNamespace, *_: object) -> str:
        return str(trial.outcome)

    both: Any = SimpleNamespace(play=play, in_control=outcome, in_changed=outcome)
    ways, suspects = CASES[case]
    results: Any = dict.fromkeys(coin.sample(range(suspects), suspects))
    experiment, plans = Experiment(both, both, None, 64), [Plan("blanked", results)] * ways
    if not experiment.reproduces():
        return False, len(trials)
    if "search" in case:
        found = experiment.search.among(plans)
        return found is not None and experiment.compare(found)[0] == "confirmed", len(trials)
    return experiment.test(plans, is_cause=suspects == 1)[0] == "confirmed", len(trials)


def main(replays: int) -> None:
    print(f"{'':20}drifts  innocent confirmed  trials  cause confirmed  trials")
    for case in CASES:
        for rate in (tenths / 10 for tenths in range(1, 11)):
            coin, line = random.Random(f"{case} {rate}"), f"{case:20}{rate:6.1f}"
            for is_guilty, width in ((False, 20), (True, 17)):
                confirmed, trials = zip(*(replayed(case, rate, is_guilty, coin) for _ in range(replays)), strict=True)
                line += f"{sum(confirmed) / replays:{width}.2%}{sum(trials) / replays:8.0f}"
            print(line, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4000)
