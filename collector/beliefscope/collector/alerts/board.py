"""The alerts that are firing, the silences, and the messages that follow from them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from beliefscope.collector.alerts.journal import Journal, SavedRule, new_id, now
from beliefscope.collector.alerts.notifying import Reason, delivery_of, due, is_silenced
from beliefscope.collector.alerts.outbox import Outbox
from beliefscope.collector.alerts.rulebook import RuleBook
from beliefscope.collector.alerts.rules import Rule
from beliefscope.schemas.alerts import Alert, Delivery, Silence


class Board:
    """Hold `lock` to call it, `dispatch` aside, and to change an alert. `site` is where the dashboard is."""

    def __init__(self, journal: Journal, book: RuleBook, outbox: Outbox, site: str) -> None:
        self._journal, self._book, self._outbox, self._site = journal, book, outbox, site
        self.lock, self._dispatching = threading.RLock(), threading.Lock()
        self.firing = {(each.rule_id, each.group): each for each in journal.take_open(Alert)}
        self.silences = {each.id: each for each in journal.take_open(Silence)}
        self._unposted = journal.take_open(Delivery)

    def find(self, alert_id: str) -> Alert | None:
        return next((each for each in self.firing.values() if each.id == alert_id), None)

    def fire(self, saved: SavedRule, group: str, title: str, project: str | None, path: str) -> Alert:
        """The group's alert, begun now if none is firing. The caller notes it in the journal."""
        rule, at = saved.rule, now()
        if (alert := self.firing.get((saved.id, group))) is None:
            alert = Alert(new_id(), saved.id, rule.name, group, title, rule.severity, project, [], path, at, at)
            self.firing[saved.id, group] = alert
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

    def silence(self, silence: Silence) -> None:
        self._journal.write(silence)
        self.silences[silence.id] = silence

    def end_silence(self, silence: Silence) -> None:
        self._journal.write(silence, erased=True)
        del self.silences[silence.id]

    def review(self) -> None:
        """Resolves what is over, and writes the messages that are due."""
        at = now()
        for ended in [each for each in self.silences.values() if each.ends_at <= at]:
            self._journal.note(self.silences.pop(ended.id), erased=True)
        for alert in list(self.firing.values()):
            saved = self._book.rules.get(alert.rule_id)
            if not (saved and _may_raise(saved.rule, alert)):
                self.resolve(alert, "its rule was deleted, turned off or changed")
                continue
            before = replace(alert, told=list(alert.told))
            alert.silenced = is_silenced(alert, self.silences.values(), at)
            messages = []
            for channel, reason in list(due(alert, saved.rule, at)):
                alert.notified_at, alert.told = at, list(dict.fromkeys([*alert.told, channel.id]))
                if not self._outbox.is_waiting(alert.id, channel.id):  # reminders don't pile up for one that is down
                    messages.append(delivery_of(alert, channel, reason, self._site, at))
            if alert != before:
                self._journal.note(alert, *messages)
                self._unposted += messages
            # After the above, so that an alert which waited out a stopped server is still told.
            quiet = (at - alert.last_seen_at).total_seconds()
            if alert.finding and quiet >= max(saved.rule.resolve_after, saved.rule.group_wait):
                self.resolve(alert, "no further run has had this cause")

    def dispatch(self) -> None:
        """Sends only what is on disk, so that after a crash a message is sent again under the same key."""
        with self._dispatching:
            with self.lock:
                written = list(self._unposted)
            self._journal.flush()
            for delivery in written:
                self._outbox.post(delivery)
            with self.lock:
                del self._unposted[: len(written)]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Holds `lock`, with no message on its way to the outbox."""
        with self._dispatching, self.lock:
            yield

    def waiting(self) -> list[Delivery]:
        return [*self._unposted, *self._outbox.waiting()]

    def _tell(self, alert: Alert, reason: Reason) -> None:
        """Only those who heard that it was firing."""
        told = filter(
            None, (self._book.channel(alert.rule_id, channel_id, reason == "resolved") for channel_id in alert.told)
        )
        channels = [each for each in told if reason == "resolved" or each.acknowledges]
        messages = [delivery_of(alert, each, reason, self._site, now()) for each in channels]
        self._journal.note(alert, *messages)
        self._unposted += messages


def _may_raise(rule: Rule, alert: Alert) -> bool:
    """A rule that has moved to another project must not tell that project's channels of this one."""
    if not rule.enabled or bool(alert.finding) != (rule.on in ("finding", "new_cause")):
        return False
    return rule.project == alert.project or (rule.project is None and alert.finding is not None)
