"""Rules on findings. Each cause is one alert, which counts the runs that have it."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import TypeAlias

from beliefscope.collector.alerts.board import Board
from beliefscope.collector.alerts.journal import Counted, Journal, SavedRule, new_id, now
from beliefscope.collector.alerts.rulebook import RuleBook
from beliefscope.collector.alerts.wording import cause_title
from beliefscope.collector.engine import is_provisional
from beliefscope.collector.runs.reading import Analyzed
from beliefscope.collector.store import RunFilter, RunKey
from beliefscope.collector.store.alerts import Alerts, PastFinding
from beliefscope.schemas.alerts import Alert, AlertedFinding
from beliefscope.schemas.belief import Json
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run
from beliefscope.schemas.statistics import NO_CAUSE
from beliefscope.schemas.text import preview

# A finding whose step is older than this pages nobody.
FRESH = timedelta(hours=1)
# The judge may have had to wait for the next day's tokens, and nobody has heard of its finding meanwhile.
_FRESH_FROM_JUDGE = timedelta(hours=25)

_MAX_AGENTS = 20
_MAX_VALUE = 500

# Project, kind, tool and the belief's pattern.
CauseKey: TypeAlias = tuple[str, str, str, str]


class Causes:
    def __init__(self, store: Alerts, journal: Journal, book: RuleBook, board: Board, has_judge: bool) -> None:
        self._remembered = FRESH + (_FRESH_FROM_JUDGE if has_judge else FRESH)
        self._store, self._journal, self._book, self._board = store, journal, book, board
        self._counted = defaultdict[RunKey, dict[tuple[str, str], Counted]](dict)
        self._known: dict[tuple[str, str | None, float], set[CauseKey]] = {}
        for each in journal.take_open(Counted):
            self._counted[RunKey(each.project, each.run_id)][each.rule_id, each.group] = each

    def see(self, results: Sequence[Analyzed], news: set[RunKey]) -> None:
        """Before their verdicts are stored. Only runs with `news` can raise an alert, but any can leave one."""
        rules = self._book.active("finding", "new_cause")

        @cache
        def known(project: str, agent: str | None, min_score: float) -> set[CauseKey]:
            return self._store.causes(RunFilter(project, agent), min_score)

        for result in results:
            run, found = result.head.key, dict(_matches(result, rules))
            with self._board.lock:
                merged = self._withdraw(result)
            for (rule_id, group), (saved, cause, finding) in found.items() if run in news else ():
                counted = self._counted.get(run, {}).get((rule_id, group))
                if (counted and finding.step <= counted.step) or not _is_fresh(result, finding):
                    continue
                if any(
                    each.rule_id == rule_id and each.step == finding.step for each in merged if finding.also_found_by
                ):
                    continue
                is_told = saved.rule.on == "finding" or (rule_id, group) in self._board.firing
                scope = run.project, saved.rule.agent, saved.rule.min_score
                # A cause stays known, so the store is asked only about one that may be new.
                causes = self._known.get(scope, set())
                if not is_told and cause not in causes:
                    causes = self._known[scope] = known(*scope)
                if is_told or cause not in causes:
                    with self._board.lock:
                        self._count(saved, group, cause, alerted(result.run, finding))

    def forget_old(self) -> None:
        """A run is remembered until its findings are too old to be counted twice."""
        with self._board.lock:
            oldest = now() - self._remembered
            for run in [
                run for run, counted in self._counted.items() if all(each.at < oldest for each in counted.values())
            ]:
                self._journal.note(*self._counted.pop(run).values(), erased=True)

    def forget(self, runs: Iterable[RunKey]) -> Counter[str]:
        """Under the board's lock. Returns how many of them each alert had counted."""
        self._known = {}
        return Counter(each.alert_id for run in runs for each in self._counted.pop(run, {}).values())

    def forget_alert(self, alert_id: str) -> None:
        for counted in self._counted.values():
            for place in [place for place, each in counted.items() if each.alert_id == alert_id]:
                del counted[place]

    def has_counted(self, alert: Alert, run: RunKey) -> bool:
        counted = self._counted.get(run, {}).get((alert.rule_id, alert.group))
        return counted is not None and counted.alert_id == alert.id

    def recount(self, alert: Alert, agents: dict[RunKey, str], finding: AlertedFinding) -> None:
        """Under the board's lock. The alert is left with these runs."""
        for run, counted in self._counted.items():
            if run not in agents and self.has_counted(alert, run):
                self._journal.note(counted.pop((alert.rule_id, alert.group)), erased=True)
        alert.runs, alert.agents = min(len(agents), alert.runs), list(dict.fromkeys(agents.values()))[:_MAX_AGENTS]
        alert.finding, alert.path = finding, path_to(finding)
        self._journal.note(alert)

    def _count(self, saved: SavedRule, group: str, cause: CauseKey, finding: AlertedFinding) -> None:
        title = "New cause: " * (saved.rule.on == "new_cause") + cause_title(*cause[1:])
        alert = self._board.fire(saved, group, title, finding.project, path_to(finding))
        of_run = self._counted[run_of(finding)]
        if earlier := of_run.get((saved.id, group)):
            self._journal.note(earlier, erased=True)
        alert.runs, alert.finding = alert.runs + (not earlier or earlier.alert_id != alert.id), finding
        alert.cause = {"kind": cause[1], "tool": cause[2] or NO_CAUSE, "belief": cause[3]}
        alert.agents = list(dict.fromkeys([*alert.agents, finding.agent]))[:_MAX_AGENTS]
        counted = Counted(new_id(), alert.id, saved.id, group, finding.project, finding.run_id, finding.step, now())
        of_run[saved.id, group] = counted
        self._journal.note(alert, counted)

    def _withdraw(self, result: Analyzed) -> list[Counted]:
        """A live run's finding may go as more of the run arrives, and any finding may be tuned away or cleared.

        Returns those that stay counted though their cause has changed, since a second tier has found the same fault.
        """
        merged, of_both = [], {each.step for each in result.report.findings if each.also_found_by}
        cleared = [each.finding for each in result.report.judge.cleared] if result.report.judge else []
        counted = self._counted.get(result.head.key, {})
        still = {json.dumps(cause_of(result.head.project, each)) for each in result.report.findings} if counted else ()
        for place, gone in list(counted.items()):
            # With steps missing, or the models yet to answer, it may only be out of sight.
            is_pending = result.report.drifted is None and (
                is_provisional(result.report) or not result.report.unchecked
            )
            if gone.group in still or result.report.gaps or is_pending:
                continue
            is_cleared = any(json.dumps(cause_of(result.head.project, each)) == gone.group for each in cleared)
            if gone.step in of_both and not is_cleared:
                merged.append(gone)
                continue
            self._journal.note(counted.pop(place), erased=True)
            if (alert := self._board.firing.get(place)) and alert.id == gone.alert_id:
                alert.runs -= 1
                self._journal.note(alert)
                if not alert.runs:
                    why = "the judge has cleared the finding" if is_cleared else "the finding is no longer made"
                    self._board.resolve(alert, why)
        return merged


def alerted(run: Run, finding: Finding) -> AlertedFinding:
    cause, identity, reached = finding.cause, run.identity, {each.call_id for each in finding.contaminated}
    calls = [call for step in run.steps for call in step.calls if call.id in reached]
    bare = AlertedFinding(
        id=finding.id,
        project=identity.project,
        run_id=identity.run_id,
        agent=identity.agent,
        version=identity.version,
        kind=finding.kind,
        step=finding.step,
        belief=finding.belief,
        before=_short(finding.before),
        after=_short(finding.after),
        score=finding.score,
        summary=preview(finding.summary, 2 * _MAX_VALUE),
        tool=None,
        quote=None,
        stopped=tuple(sorted({call.tool for call in calls} - {call.tool for call in calls if not call.was_stopped})),
        tier=finding.tier,
        also_found_by=finding.also_found_by,
    )
    return replace(bare, tool=cause.tool, quote=cause.quote) if cause else bare


def run_of(finding: AlertedFinding | PastFinding) -> RunKey:
    return RunKey(finding.project, finding.run_id)


def path_to(finding: AlertedFinding) -> str:
    return run_link(finding.run_id, finding.project, finding=finding.id, step=finding.step)


def _matches(
    result: Analyzed, rules: list[SavedRule]
) -> Iterator[tuple[tuple[str, str], tuple[SavedRule, CauseKey, Finding]]]:
    """By rule and group, with the latest finding last."""
    who = result.run.identity
    for finding in sorted(result.report.findings, key=lambda each: each.step) if not who.imported else ():
        cause = cause_of(who.project, finding)
        for saved in rules:
            rule = saved.rule
            if rule.covers(who.project, who.agent, who.version) and rule.fits(
                *cause[1:3], finding.belief, finding.pattern, finding.score
            ):
                yield (saved.id, json.dumps(cause)), (saved, cause, finding)


def cause_of(project: str, finding: Finding) -> CauseKey:
    return project, finding.kind, finding.cause.tool if finding.cause else "", finding.pattern


def _is_fresh(result: Analyzed, finding: Finding) -> bool:
    # A step's changes are sent when it ends, which may be long after it began.
    ended = next((step.ended for step in result.run.steps if step.number >= finding.step), result.head.started_at)
    happened, at = min(ended, result.head.received_at) / 1e9, now().timestamp()
    if finding.judge and at - happened < _FRESH_FROM_JUDGE.total_seconds():
        at = result.first_stored / 1e9
    return at - happened < FRESH.total_seconds()


def _short(value: Json) -> Json:
    return value if len(json.dumps(value)) <= _MAX_VALUE else preview(value, _MAX_VALUE)
