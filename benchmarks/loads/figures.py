"""How the loads print their figures."""

from collections.abc import Sequence
from math import ceil, inf
from statistics import mean, median


def show(line: str, target: str = "") -> None:
    print(f"  {line}  [target: {target}]" if target else f"  {line}", flush=True)


def times(figure: float, baseline: float) -> str:
    return f"{figure / baseline:.2f}x" if 0 < baseline < inf and figure < inf else "no ratio to"


def duration(seconds: float) -> str:
    if seconds == inf:
        return "never"
    return f"{seconds * 1000:.1f} ms" if seconds < 0.5 else f"{seconds:.2f} s"


def show_delays(
    name: str, delays: Sequence[float], baseline: Sequence[float], baseline_name: str, target: str = ""
) -> None:
    for what, of in ("median", median), ("95th percentile", _high):
        ratio = f"{times(of(delays), of(baseline))} {baseline_name} {duration(of(baseline))}"
        show(f"{name}, {what} of {len(delays):,}: {duration(of(delays))}, {ratio}", target)


def show_costs(
    name: str, costs: Sequence[float], baseline: Sequence[float], baseline_name: str, target: str = ""
) -> None:
    for what, of in ("median", median), ("mean", mean):
        ratio = f"{times(of(costs), of(baseline))} {baseline_name} {duration(of(baseline))}"
        show(f"{name}, {what} of {len(costs):,}: {duration(of(costs))} of CPU, {ratio}", target)


def show_memory(peak: int, baseline: int, baseline_name: str, target: str) -> None:
    show(f"peak memory: {peak / 1e6:,.0f} MB, {times(peak, baseline)} {baseline_name} {baseline / 1e6:,.0f} MB", target)


def _high(values: Sequence[float]) -> float:
    return sorted(values)[ceil(0.95 * len(values)) - 1]
