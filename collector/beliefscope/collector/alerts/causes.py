"""Rules on findings. Each cause is one alert, which counts the runs that have it."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cache

from beliefscope.collector.alerts.board import Board
from beliefscope.collector.alerts.findings import CauseKey, Found, RunFindings, cause_of
from beliefscope.collector.alerts.journal import Counted, Journal, SavedRule, new_id, now
from beliefscope.collector.alerts.rulebook import RuleBook
from beliefscope.collector.alerts.wording import cause_title
from beliefscope.collector.store import RunFilter, RunKey
from beliefscope.collector.store.alerts import Alerts, PastFinding
from beliefscope.schemas.alerts import Alert, AlertedFinding
from beliefscope.schemas.paths import run_link
from beliefscope.schemas.statistics import NO_CAUSE

# A finding whose step is older than this pages nobody.
FRESH = timedelta(hours=1)
# The judge may have had to wait for the next day's tokens, and nobody has heard of its finding meanwhile.
_FRESH_FROM_JUDGE = timedelta(hours=25)

_MAX_AGENTS = 20


class Causes:
    def __init__(self, store: Alerts, journal: Journal, book: RuleBook, board: Board, has_judge: bool) -> None:
        self._remembered = FRESH + (_FRESH_FROM_JUDGE if has_judge else FRESH)
        self._store, self._journal, self._book, self._board = store, journal, book, board
        self._counted = defaultdict[RunKey, dict[tuple[str, str], Counted]](dict)
        self._known: dict[tuple[str, str | None, float], set[CauseKey]] = {}
        for each in journal.take_open(Counted):
            self._counted[RunKey(each.project, each.run_id)][each.rule_id, each.group] = each

    def see(self, results: Sequence[RunFindings]) -> None:
        """Before their verdicts are stored. Only runs that are news can raise an alert, but any can leave one."""
        rules = self._book.active("finding", "new_cause")

        @cache
        def known(project: str, agent: str | None, min_score: float) -> set[CauseKey]:
            return self._store.causes(RunFilter(project, agent), min_score)

        for result in results:
            run, matches = result.run, dict(_matches(result, rules))
            with self._board.lock:
                merged = self._withdraw(result)
            for (rule_id, group), (saved, found) in matches.items() if result.is_news else ():
                counted, finding = self._counted.get(run, {}).get((rule_id, group)), found.finding
                if (counted and finding.step <= counted.step) or not _is_fresh(result, found):
                    continue
                if any(
                    each.rule_id == rule_id and each.step == finding.step for each in merged if finding.also_found_by
                ):
                    continue
                is_told = saved.rule.on == "finding" or (rule_id, group) in self._board.firing
                scope, cause = (run.project, saved.rule.agent, saved.rule.min_score), cause_of(finding)
                # A cause stays known, so the store is asked only about one that may be new.
                causes = self._known.get(scope, set())
                if not is_told and cause not in causes:
                    causes = self._known[scope] = known(*scope)
                if is_told or cause not in causes:
                    with self._board.lock:
                        self._count(saved, group, cause, finding)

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

    def _withdraw(self, result: RunFindings) -> list[Counted]:
        """A live run's finding may go as more of the run arrives, and any finding may be tuned away or cleared.

        Returns those that stay counted though their cause has changed, since a second tier has found the same fault.
        """
        merged, of_both = [], {each.finding.step for each in result.found if each.finding.also_found_by}
        counted = self._counted.get(result.run, {})
        still = {json.dumps(cause_of(each.finding)) for each in result.found} if counted else ()
        for place, gone in list(counted.items()):
            if gone.group in still or result.is_unsure:
                continue
            is_cleared = gone.group in map(json.dumps, result.cleared)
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


def run_of(finding: AlertedFinding | PastFinding) -> RunKey:
    return RunKey(finding.project, finding.run_id)


def path_to(finding: AlertedFinding) -> str:
    return run_link(finding.run_id, finding.project, finding=finding.id, step=finding.step)


def _matches(result: RunFindings, rules: list[SavedRule]) -> Iterator[tuple[tuple[str, str], tuple[SavedRule, Found]]]:
    """By rule and group, with the latest finding last."""
    for found in sorted(result.found, key=lambda each: each.finding.step) if not result.imported else ():
        cause = cause_of(finding := found.finding)
        for saved in rules:
            rule = saved.rule
            if rule.covers(finding.project, finding.agent, finding.version) and rule.fits(
                *cause[1:3], finding.belief, finding.pattern, finding.score
            ):
                yield (saved.id, json.dumps(cause)), (saved, found)


def _is_fresh(result: RunFindings, found: Found) -> bool:
    happened, at = found.happened / 1e9, now().timestamp()
    if found.is_the_judges and at - happened < _FRESH_FROM_JUDGE.total_seconds():
        at = result.first_stored / 1e9
    return at - happened < FRESH.total_seconds()
