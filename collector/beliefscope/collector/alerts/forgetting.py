"""Takes erased runs out of the alerts. One that also counts other runs lives on, and shows one of those."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from beliefscope.collector.alerts.board import Board
from beliefscope.collector.alerts.causes import Causes, path_to, run_of
from beliefscope.collector.alerts.findings import FindingsOf, cause_of
from beliefscope.collector.alerts.journal import Journal, parse
from beliefscope.collector.store import RunFilter, RunKey, Store
from beliefscope.collector.store.erasures import Mark
from beliefscope.collector.times import nanoseconds
from beliefscope.schemas.alerts import Alert, AlertedFinding, Delivery

_TITLE = "An alert whose runs were erased"
_RUNS_TRIED = 5


class Forgetting:
    def __init__(self, store: Store, journal: Journal, board: Board, causes: Causes, findings: FindingsOf) -> None:
        self._findings_of = findings
        self._store, self._journal, self._board, self._causes = store, journal, board, causes

    def forget(self, runs: set[RunKey], neighbours: set[RunKey], horizon: int) -> int:
        """They must be marked in the store, and `runs` out of analysis' sight. Returns how many alerts were touched."""
        erasures, journal, stale = self._store.erasures, self._journal, runs | neighbours
        with self._board.paused():
            counted, waiting = self._causes.forget(runs), self._board.waiting()
            journal.flush()
            records = erasures.alert_records()
            stored = [parse(Delivery, body) for name, body in records if name == "delivery"]
            alerts = {each.id: each for each in (parse(Alert, body) for name, body in records if name == "alert")}
            alerts |= {each.id: each for each in self._board.firing.values() if each.id in alerts or each.id in counted}
            touched = {*alerts, *counted, *(each.message.alert_id for each in stored)}
            kept = [each for each in alerts.values() if self._keep(each, runs, stale, counted)]
            emptied = alerts.keys() - {each.id for each in kept}
            erasures.mark([Mark(alerts[each].project or "", "alert", each) for each in emptied], horizon)
            deliveries = {each.message.id: each for each in (*stored, *waiting)}.values()
            cleared = [each for each in deliveries if _clear(each, stale, emptied)]
            # Only now, since the outbox may have noted a delivery as it was until a moment ago.
            journal.flush()
            written_by = journal.last_write()
            journal.note(*kept, *cleared)
            for each in emptied:
                self._end(alerts[each])
            journal.flush()
        erasures.delete_alerts(written_by)
        return len(touched)

    def _keep(self, alert: Alert, runs: set[RunKey], stale: set[RunKey], counted: Counter[str]) -> bool:
        if alert.finding and run_of(alert.finding) in stale:
            gone = max(counted[alert.id], run_of(alert.finding) in runs)
            if gone >= alert.runs or (other := self._another_finding(alert, runs)) is None:
                return False
            alert.runs, alert.finding = alert.runs - gone, other
            alert.path = path_to(other)
        else:
            alert.runs = max(alert.runs - counted[alert.id], 1)
        return True

    def _another_finding(self, alert: Alert, erased: Collection[RunKey]) -> AlertedFinding | None:
        """The latest of its cause, in a run that was going while it fired."""
        project, kind, tool, pattern = cause = tuple(json.loads(alert.group))
        among = RunFilter(project, until=nanoseconds(alert.last_seen_at), kind=kind, cause=tool, belief=pattern)
        found = self._store.alerts.runs_with(replace(among, imported=False), nanoseconds(alert.started_at))
        # Its own run may stay, and have no verdict at the moment because of the erasure before.
        found = [*found, run_of(alert.finding)] if alert.finding else found
        for key in [key for key in found if key not in erased][:_RUNS_TRIED]:
            for finding in self._findings_of(key, True):  # a stored one may quote what is being erased
                if cause_of(finding) == cause:
                    return finding
        return None

    def _end(self, alert: Alert) -> None:
        self._causes.forget_alert(alert.id)
        alert.title, alert.finding, alert.cause, alert.path, alert.runs = _TITLE, None, None, "/alerts", 0
        if alert.state == "firing":
            self._board.resolve(alert, "its runs were erased")
        self._journal.note(alert, erased=True)


def _clear(delivery: Delivery, stale: set[RunKey], emptied: set[str]) -> bool:
    """Returns whether it has changed and is to be kept."""
    message = delivery.message
    if message.alert_id in emptied:
        delivery.message = replace(message, title=_TITLE, finding=None, link=message.alert_link)
        # Whoever has heard that it fired must still hear that it is over.
        if delivery.state == "pending" and delivery.reason != "resolved":
            delivery.state = "cancelled"
        return delivery.state == "pending"
    if message.finding and run_of(message.finding) in stale:
        delivery.message = replace(message, finding=None, link=message.alert_link)
        return True
    return False
