"""What a rule would have fired on in the last week, going by the runs as they are judged now."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from beliefscope.collector.alerts.findings import CauseKey
from beliefscope.collector.alerts.rules import Rule
from beliefscope.collector.alerts.windows import baselines, by_subject, judged, silence_of
from beliefscope.collector.alerts.wording import cause_title
from beliefscope.collector.runs.views.trends import figures_of
from beliefscope.collector.store import RunFilter, Store
from beliefscope.collector.store.alerts import PastFinding
from beliefscope.collector.times import moment, nanoseconds
from beliefscope.schemas.alerts import Episode, Preview
from beliefscope.schemas.paths import run_link

_LISTED = 50
# A window is moved on by this share of its length at a time.
_SLICES = 6


def preview(store: Store, rule: Rule, now: datetime) -> Preview:
    week = replace(rule.live_runs, since=nanoseconds(now - timedelta(days=7)))
    if rule.on in ("finding", "new_cause"):
        found = past_findings(store, rule, replace(week, imported=None))
        imported = len({each.run_id for each in found if each.imported})
        alerts = _causes(store, rule, week, [each for each in found if not each.imported])
    else:
        imported = sum(each.runs for each in store.statistics.runs_by_agent(replace(week, imported=True)).values())
        alerts = list(_measures(store, rule, week, now) if rule.on == "measure" else _silences(store, rule, week, now))
    alerts.sort(key=lambda each: each.started_at, reverse=True)
    return Preview(alerts[:_LISTED], len(alerts), imported)


def past_findings(store: Store, rule: Rule, among: RunFilter) -> list[PastFinding]:
    found = store.alerts.findings(replace(among, kind=rule.kind), rule.min_score)
    return [each for each in found if rule.fits(each.kind, each.tool, each.belief, each.pattern, each.score)]


def _causes(store: Store, rule: Rule, week: RunFilter, found: list[PastFinding]) -> list[Episode]:
    is_new = rule.on == "new_cause"
    known = (
        store.alerts.causes(RunFilter(rule.project, rule.agent, until=week.since), rule.min_score) if is_new else set()
    )
    alerts, latest = list[Episode](), dict[CauseKey, tuple[Episode, PastFinding]]()
    for each in found:
        cause = each.project, each.kind, each.tool, each.pattern
        episode, last = latest.get(cause, (None, each))
        if episode and each.started_at - last.started_at < rule.resolve_after * 10**9:
            episode.runs += each.run_id != last.run_id
        elif is_new and (episode or cause in known):
            continue
        else:
            path = run_link(each.run_id, each.project, finding=each.id, step=each.step)
            episode = Episode("New cause: " * is_new + cause_title(*cause[1:]), moment(each.started_at), 1, path)
            alerts.append(episode)
        latest[cause] = episode, each
    return alerts


def _measures(store: Store, rule: Rule, week: RunFilter, now: datetime) -> Iterator[Episode]:
    width, before = int(rule.window * 10**9 / _SLICES), baselines(store, rule)
    for subject, cells in by_subject(store, rule, week, width).items():
        by_slice: dict[int, list[int]] = {}
        for at, (slot, _) in enumerate(cells):
            by_slice.setdefault(slot.interval, []).append(at)
        is_firing, last = False, 0
        for end in sorted(by_slice):
            window = (cells[at][1] for number in range(end - _SLICES + 1, end + 1) for at in by_slice.get(number, ()))
            condition = judged(rule, subject, figures_of(window), before.get(subject))
            is_firing, last = is_firing and condition is not None and end - last <= _SLICES, end
            if condition and condition.sure and not is_firing:
                is_firing = True
                yield Episode(condition.title, min(moment((end + 1) * width), now), condition.runs, condition.path)


def _silences(store: Store, rule: Rule, week: RunFilter, now: datetime) -> Iterator[Episode]:
    width = int(rule.window * 10**9 / _SLICES)
    heard_from = by_subject(store, rule, week, width)
    if rule.agent and not heard_from:
        unheard = silence_of(rule, rule.agent)
        yield Episode(unheard.title, moment((week.since or 0) + _SLICES * width), 0, unheard.path)
    for (agent, _), cells in heard_from.items():
        condition = silence_of(rule, agent)
        for heard, again in pairwise([*sorted({slot.interval for slot, _ in cells}), nanoseconds(now) // width]):
            if again - heard > _SLICES:
                yield Episode(condition.title, moment((heard + _SLICES) * width), 0, condition.path)
