"""When a rule on findings is narrowed, its alerts end, or live on with only the runs that it still takes."""

import json
from collections import defaultdict
from dataclasses import replace

from beliefscope.collector.alerts.board import Board, is_in_doubt
from beliefscope.collector.alerts.causes import Causes, run_of
from beliefscope.collector.alerts.findings import FindingsOf
from beliefscope.collector.alerts.journal import SavedRule
from beliefscope.collector.alerts.preview import past_findings
from beliefscope.collector.alerts.rules import Rule
from beliefscope.collector.store import Store
from beliefscope.collector.store.alerts import PastFinding
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.alerts import Alert, AlertedFinding

_RUNS_TRIED = 5


def narrow(
    store: Store, board: Board, causes: Causes, saved: SavedRule, alerts: list[Alert], findings_of: FindingsOf
) -> None:
    by_group = defaultdict[str, list[PastFinding]](list)
    for each in past_findings(store, saved.rule, saved.rule.live_runs):
        by_group[json.dumps([each.project, each.kind, each.tool, each.pattern])].append(each)
    for alert in alerts:
        # A run is read under the lock, so that an erasure can't come between.
        with board.lock:
            if not (board.is_current(saved) and is_in_doubt(saved, alert)):
                continue
            # Which runs it counted is remembered for two hours. Earlier ones had a span while it fired.
            left = [
                each
                for each in by_group[alert.group]
                if each.through >= nanoseconds(alert.started_at) or causes.has_counted(alert, run_of(each))
            ]
            shown = alert.finding
            if not (shown and saved.rule.admits(replace(alert, agents=[shown.agent]))):
                shown = _latest(saved.rule, left, findings_of)
            if shown:
                causes.recount(alert, {run_of(each): each.agent for each in left} | {run_of(shown): shown.agent}, shown)
            else:
                board.exclude(alert)


def _latest(rule: Rule, found: list[PastFinding], findings_of: FindingsOf) -> AlertedFinding | None:
    for past in found[::-1][:_RUNS_TRIED]:
        for each in findings_of(run_of(past), False):
            if each.id == past.id and rule.fits(past.kind, past.tool, each.belief, each.pattern, each.score):
                return each
    return None
