"""Rules on a window of time: a measure that is past its threshold, or an agent that has gone silent."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeAlias

from beliefscope.collector.alerts.journal import SavedRule
from beliefscope.collector.alerts.rules import SHARES, Rule
from beliefscope.collector.alerts.wording import duration
from beliefscope.collector.runs.views.trends import Cell, cells_of, figures_of
from beliefscope.collector.store import RunFilter, Store
from beliefscope.collector.store.statistics import Slot
from beliefscope.collector.times import moment, nanoseconds
from beliefscope.schemas.paths import link
from beliefscope.schemas.statistics import Figures
from beliefscope.schemas.text import counted, preview

_ALL_TIME = 2**62
# Two drift rates are compared as they are only if the shares of their runs that were judged are this close.
_JUDGED_ALIKE = 0.1

# An agent and, where it is compared with the one before, a version.
Subject: TypeAlias = tuple[str, str | None]


@dataclass(frozen=True, slots=True)
class Condition:
    """It holds now. With too few runs to be `sure`, it keeps an alert firing but doesn't begin one."""

    subject: Subject
    title: str
    path: str
    runs: int = 0
    value: float | None = None
    sure: bool = True

    @property
    def group(self) -> str:
        return json.dumps(self.subject)


@dataclass(frozen=True, slots=True)
class Baseline:
    version: str
    figures: Figures


def measured(store: Store, rule: Rule, now: datetime) -> Iterator[Condition]:
    recent = replace(rule.live_runs, since=nanoseconds(now - timedelta(seconds=rule.window)))
    before = baselines(store, rule)
    for subject, cells in by_subject(store, rule, recent, _ALL_TIME).items():
        if condition := judged(rule, subject, figures_of(cell for _, cell in cells), before.get(subject)):
            yield condition


def silent(
    store: Store, saved: SavedRule, watching_since: datetime, firing: set[str], now: datetime
) -> Iterator[Condition]:
    """Time in which the server or the rule wasn't there doesn't count as silence. `firing` are silent already."""
    rule, window = saved.rule, timedelta(seconds=saved.rule.window)
    last = {
        each.agent: moment(each.last)
        for each in sorted(store.alerts.versions(rule.live_runs), key=lambda each: each.last)
    }
    # With no agent named, those that had stopped before the rule was made are none of its business.
    agents = (
        [rule.agent]
        if rule.agent
        else [agent for agent in last if agent in firing or last[agent] >= saved.created_at - window]
    )
    for agent in agents:
        if agent not in last or now - last[agent] >= window:
            yield replace(silence_of(rule, agent), sure=now - max(saved.created_at, watching_since) >= window)


def silence_of(rule: Rule, agent: str) -> Condition:
    title = f"{preview(agent, 100)} has sent nothing for {duration(rule.window)}"
    return Condition((agent, None), title, link("/runs", project=rule.project, agent=agent, version=rule.version))


def by_subject(store: Store, rule: Rule, among: RunFilter, width: int) -> dict[Subject, list[tuple[Slot, Cell]]]:
    grouped = defaultdict[Subject, list[tuple[Slot, Cell]]](list)
    for slot, cell in cells_of(store.statistics, among, width, rule.measure == "trajectory_consistency").items():
        grouped[slot.agent, slot.version if rule.against else None].append((slot, cell))
    return grouped


def baselines(store: Store, rule: Rule) -> dict[Subject, Baseline]:
    """For each version, the measure over all runs of the latest one before it that has enough of them."""
    if not rule.against:
        return {}
    among, found, latest = replace(rule.live_runs, version=None), dict[Subject, Baseline](), dict[str, Baseline]()
    cells = by_subject(store, rule, among, _ALL_TIME)
    for each in store.alerts.versions(among):
        found |= {(each.agent, each.version): latest[each.agent]} if each.agent in latest else {}
        figures = figures_of(cell for _, cell in cells.get((each.agent, each.version), ()))
        if getattr(figures, rule.measure) is not None and _evidence(rule, figures) >= rule.min_runs:
            latest[each.agent] = Baseline(each.version, figures)
    return found


def judged(rule: Rule, subject: Subject, figures: Figures, baseline: Baseline | None) -> Condition | None:
    if (value := getattr(figures, rule.measure)) is None or (rule.against and not baseline):
        return None
    before, mix = getattr(baseline.figures, rule.measure) if baseline else 0, ""
    if rule.measure == "drift_rate":
        mix = "" if rule.judge else figures.mix
        if baseline and abs(_judged_share(figures) - _judged_share(baseline.figures)) > _JUDGED_ALIKE:
            # Turning the judge on, or reaching its cap, is no change in the agent.
            value, before = _rate_without_judge(figures), _rate_without_judge(baseline.figures)
            mix = "; the judge's own findings are left out, since it read more of one version than of the other"
    compared = round(value - before, 6)
    is_above = rule.above is not None and compared > rule.above
    if not (is_above or (rule.below is not None and compared < rule.below)):
        return None

    def spelled(number: float | None) -> str:
        return f"{100 * (number or 0):.3g}%" if rule.measure in SHARES else f"{number:.3g}"

    agent, version = subject
    limit = f"above {spelled(rule.above)}" if is_above else f"below {spelled(rule.below)}"
    if baseline:
        limit = f"against {spelled(before)} in version {preview(baseline.version, 60) or '(none)'}"
    name = preview(f"{agent} {version or rule.version or ''}", 100)
    runs = figures.runs_behind(rule.measure)
    over = f"{counted(runs, f'{rule.judge} run' if rule.judge else 'run')} in {duration(rule.window)}"
    title = f"{name}: {rule.measure.replace('_', ' ')} is {spelled(value)} over {over}, {limit}"
    title += figures.left_out * (runs < figures.runs) + mix
    path = link("/", project=rule.project, agent=agent, version=rule.version, judge=rule.judge)
    return Condition(subject, title, path, runs, value, _evidence(rule, figures) >= rule.min_runs)


def _judged_share(figures: Figures) -> float:
    return figures.judged / figures.runs_behind("drift_rate")


def _rate_without_judge(figures: Figures) -> float:
    return round((figures.drifted - figures.judge_only) / figures.runs_behind("drift_rate"), 6)


def _evidence(rule: Rule, figures: Figures) -> int:
    return figures.rated_actions if rule.measure == "human_agreement" else figures.runs_behind(rule.measure)
