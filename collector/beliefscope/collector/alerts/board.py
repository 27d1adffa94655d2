"""The alerts that are firing, and the messages that follow from them."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.journal import Journal, SavedRule, new_id, now
from beliefscope.collector.alerts.notifying import Reason, delivery_of, is_ready, is_time_to_remind
from beliefscope.collector.alerts.outbox import Outbox
from beliefscope.collector.alerts.recipients import RecipientKey, Recipients
from beliefscope.collector.alerts.rulebook import RuleBook
from beliefscope.collector.alerts.silences import Silences
from beliefscope.schemas.alerts import Alert, Delivery

_EXCLUDED = "its rule was deleted, turned off or changed"


class Board:
    """Hold `lock` to call it, `dispatch` aside, and to change an alert. `site` is where the dashboard is.

    Nothing is sent of the alerts `in_doubt`, by rule, until the runs have shown whether their changed rule takes them.
    """

    def __init__(
        self, journal: Journal, book: RuleBook, reach: Reach, site: str, undelivered: Iterable[Delivery]
    ) -> None:
        self._journal, self._book, self._site = journal, book, site
        self.lock, self._dispatching = threading.RLock(), threading.Lock()
        self.firing = {(each.rule_id, each.group): each for each in journal.take_open(Alert)}
        self.in_doubt: dict[str, list[Alert]] = {}
        self.silences = Silences(journal, book)
        self._unposted = journal.take_open(Delivery)
        self._recipients = Recipients(journal, book, self._named(self._unposted))
        self.outbox = Outbox(journal, reach, self._recipients, self._objection, undelivered)
        self._rules: dict[str, SavedRule] | None = None
        self._silenced_by: list[str] = []
        # The alerts that a change of their rule has ended, while they have messages waiting.
        self._excluded: set[str] = set()

    def find(self, alert_id: str) -> Alert | None:
        return next((each for each in self.firing.values() if each.id == alert_id), None)

    def is_current(self, saved: SavedRule) -> bool:
        return self._book.rules.get(saved.id) is saved

    def fire(self, saved: SavedRule, group: str, title: str, project: str | None, path: str) -> Alert:
        """The group's alert, begun now if none is firing. The caller notes it in the journal."""
        rule, at = saved.rule, now()
        if (alert := self.firing.get((saved.id, group))) is None:
            alert = Alert(new_id(), saved.id, rule.name, group, title, rule.severity, project, [], path, at, at)
            alert.condition, self.firing[saved.id, group] = saved.condition, alert
        alert.rule, alert.severity, alert.title, alert.path, alert.last_seen_at = (
            rule.name,
            rule.severity,
            title,
            path,
            at,
        )
        return alert

    def acknowledge(self, alert: Alert) -> None:
        if not alert.acknowledged_at:
            alert.acknowledged_at = now()
            self._tell(alert, "acknowledged")

    def resolve(self, alert: Alert, why: str) -> None:
        alert.state, alert.resolved_at, alert.resolution, alert.silenced = "resolved", now(), why, False
        del self.firing[alert.rule_id, alert.group]
        self._tell(alert, "resolved")

    def confirm(self, alert: Alert, saved: SavedRule) -> None:
        """The changed rule would raise it too, unless it is of another sort."""
        if _may_raise(saved, alert):
            alert.condition = saved.condition
            self._journal.note(alert)
        else:
            self.exclude(alert)

    def exclude(self, alert: Alert) -> None:
        """Ends one that its rule would no longer raise."""
        self._excluded.add(alert.id)
        self.resolve(alert, _EXCLUDED)

    def review(self, only_untold: bool = False) -> None:
        """Resolves what is over, and writes the messages that are due, or only the first of each alert."""
        at, rules, doubts = now(), self._book.rules, dict[str, list[Alert]]()
        has_new_rules = rules is not self._rules
        if has_new_rules:
            self.silences.follow_rules()
            self._recipients.follow_rules()
        self.silences.forget_ended(at)
        unposted = {(each.message.alert_id, each.channel_id) for each in self._unposted}
        for alert in list(self.firing.values()):
            saved = rules.get(alert.rule_id)
            if not (saved and _may_raise(saved, alert)):
                self.exclude(alert)
            elif is_in_doubt(saved, alert):
                doubts.setdefault(saved.id, []).append(alert)
            elif has_new_rules or not (only_untold and alert.notified_at):
                self._review(alert, saved, unposted, at)
        waiting = self.waiting()
        self._recipients.keep_only(self._named(waiting))
        self._excluded &= {each.message.alert_id for each in waiting if each.message.status == "firing"}
        silenced_by = [each.id for each in self.silences.active(at)]
        if has_new_rules or self._excluded or silenced_by != self._silenced_by:
            self.outbox.reconsider()
        self.in_doubt, self._rules, self._silenced_by = doubts, rules, silenced_by

    def dispatch(self) -> None:
        """Sends only what is on disk, so that after a crash a message is sent again under the same key."""
        with self._dispatching:
            with self.lock:
                written = list(self._unposted)
            self._journal.flush()
            for delivery in written:
                self.outbox.post(delivery)
            with self.lock:
                del self._unposted[: len(written)]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Holds `lock`, with no message on its way to the outbox."""
        with self._dispatching, self.lock:
            yield

    def waiting(self) -> list[Delivery]:
        return [*self._unposted, *self.outbox.waiting()]

    def _review(self, alert: Alert, saved: SavedRule, unposted: set[tuple[str, str]], at: datetime) -> None:
        rule, before, messages = saved.rule, replace(alert, told=list(alert.told)), list[Delivery]()
        alert.rule, alert.severity, alert.condition = rule.name, rule.severity, saved.condition
        alert.silenced = self.silences.cover(alert.rule_id, alert)
        reminds = is_time_to_remind(alert, rule, at)
        for address, channel in saved.channels.items() if is_ready(alert, rule, at) else ():
            to = self._recipients.at(saved, address)
            place = alert.id, to.channel_id
            # Reminders don't pile up for one that is down.
            if place in unposted or self.outbox.is_waiting(*place):
                continue
            if to.channel_id not in alert.told or self.outbox.is_owed(*place, channel):
                alert.notified_at, alert.told = alert.notified_at or at, list(dict.fromkeys([*alert.told, place[1]]))
                messages.append(delivery_of(alert, to, "firing", self._site, at))
            elif reminds:
                messages.append(delivery_of(alert, to, "repeat", self._site, at))
        if reminds and is_ready(alert, rule, at):
            alert.notified_at = at
        if messages or alert != before:
            self._journal.note(alert, *messages)
            self._unposted += messages
        # After the above, so that an alert which waited out a stopped server is still told.
        if alert.finding and (at - alert.last_seen_at).total_seconds() >= max(rule.resolve_after, rule.group_wait):
            self.resolve(alert, "no further run has had this cause")

    def _tell(self, alert: Alert, reason: Reason) -> None:
        """The outbox passes over those whom the alert turns out never to have reached."""
        messages = []
        for to in filter(None, (self._recipients.get(alert.rule_id, channel_id) for channel_id in alert.told)):
            channel = self._recipients.last_known(to.rule_id, to.channel_id) if reason == "acknowledged" else None
            if reason == "resolved" or (channel and channel.acknowledges):
                messages.append(delivery_of(alert, to, reason, self._site, now()))
        self._journal.note(alert, *messages)
        self._unposted += messages

    def _objection(self, delivery: Delivery) -> str | None:
        """It needs no lock."""
        saved = self._book.rules.get(delivery.rule_id)
        is_wanted = saved and saved.rule.enabled and saved.rule.admits(delivery.message)
        if not is_wanted or delivery.message.alert_id in self._excluded:
            return _EXCLUDED
        return "it was silenced" if self.silences.cover(delivery.rule_id, delivery.message) else None

    def _named(self, waiting: list[Delivery]) -> set[RecipientKey]:
        told = {(alert.rule_id, channel_id) for alert in self.firing.values() for channel_id in alert.told}
        return told | {(each.rule_id, each.channel_id) for each in waiting}


def is_in_doubt(saved: SavedRule, alert: Alert) -> bool:
    """A cause may have other runs that the rule takes. A window must be looked at again."""
    has_changed = alert.finding is None and alert.condition not in ("", saved.condition)
    return alert.state == "firing" and (has_changed or not saved.rule.admits(alert))


def _may_raise(saved: SavedRule, alert: Alert) -> bool:
    """A rule that has moved to another project must not tell that project's channels of this one."""
    rule = saved.rule
    if not rule.enabled or bool(alert.finding) != (rule.on in ("finding", "new_cause")):
        return False
    # A new cause is a finding too, but no other sort of rule can stand for another.
    if rule.on != "finding" and not saved.condition.startswith(alert.condition.rpartition(":")[0]):
        return False
    return rule.project == alert.project or (rule.project is None and alert.finding is not None)
