"""Decides which messages an alert is due, and writes them."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Literal

from beliefscope.collector.alerts.channels.channel import Channel
from beliefscope.collector.alerts.journal import new_id
from beliefscope.collector.alerts.rules import Rule, finding_fits
from beliefscope.schemas.alerts import MESSAGE_VERSION, Alert, Delivery, Message, MessageStatus, Silence

Reason = Literal["firing", "repeat", "acknowledged", "resolved"]


def is_silenced(alert: Alert, silences: Iterable[Silence], now: datetime) -> bool:
    return any(each.starts_at <= now < each.ends_at and _mutes(each, alert) for each in silences)


def due(alert: Alert, rule: Rule, now: datetime) -> Iterator[tuple[Channel, Reason]]:
    """Of an alert that is firing."""
    waits = alert.finding and now < alert.started_at + timedelta(seconds=rule.group_wait)
    if alert.silenced or alert.acknowledged_at or waits:
        return
    repeats = alert.notified_at and now >= alert.notified_at + timedelta(seconds=rule.repeat_every)
    for channel in rule.destinations:
        if channel.id not in alert.told:
            yield channel, "firing"
        elif repeats:
            yield channel, "repeat"


def delivery_of(alert: Alert, channel: Channel, reason: Reason, site: str, now: datetime) -> Delivery:
    message = message_of(alert, "firing" if reason == "repeat" else reason, site)
    return Delivery(alert.rule_id, channel.id, str(channel), reason, now, message)


def message_of(alert: Alert, status: MessageStatus, site: str) -> Message:
    return Message(
        version=MESSAGE_VERSION,
        id=f"msg_{new_id()}",
        status=status,
        alert_id=alert.id,
        rule=alert.rule,
        title=alert.title,
        severity=alert.severity,
        project=alert.project,
        agents=list(alert.agents),
        count=alert.runs,
        value=alert.value,
        finding=alert.finding,
        resolution=alert.resolution,
        started_at=alert.started_at,
        last_seen_at=alert.last_seen_at,
        link=site + alert.path,
        alert_link=f"{site}/alerts" + f"/{alert.id}" * (status != "test"),
    )


def _mutes(silence: Silence, alert: Alert) -> bool:
    # An agent's silence doesn't cover a cause that has reached other agents too.
    if silence.rule not in (None, alert.rule, alert.rule_id) or (silence.agent and alert.agents != [silence.agent]):
        return False
    if silence.project not in (None, alert.project):
        return False
    if found := alert.finding:
        return finding_fits(silence.kind, silence.tool, silence.belief, (found.kind, found.tool, found.belief))
    return not (silence.kind or silence.tool or silence.belief)
