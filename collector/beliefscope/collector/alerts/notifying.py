"""Decides which messages an alert is due, and writes them."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal

from beliefscope.collector.alerts.journal import Recipient, new_id
from beliefscope.collector.alerts.rules import Rule
from beliefscope.schemas.alerts import MESSAGE_VERSION, Alert, Delivery, Message, MessageStatus

Reason = Literal["firing", "repeat", "acknowledged", "resolved"]


def is_ready(alert: Alert, rule: Rule, now: datetime) -> bool:
    """Whether anyone is to be told that it is firing."""
    waits = alert.finding and now < alert.started_at + timedelta(seconds=rule.group_wait)
    return not (alert.silenced or alert.acknowledged_at or waits)


def is_time_to_remind(alert: Alert, rule: Rule, now: datetime) -> bool:
    return alert.notified_at is not None and now >= alert.notified_at + timedelta(seconds=rule.repeat_every)


def delivery_of(alert: Alert, to: Recipient, reason: Reason, site: str, now: datetime) -> Delivery:
    message = message_of(alert, "firing" if reason == "repeat" else reason, site)
    # Whoever was taken off the rule hears of the end, but not of what was found since.
    if reason in ("acknowledged", "resolved") and to.removed_at and to.removed_at < alert.last_seen_at:
        message = replace(message, finding=None, agents=[], link=message.alert_link)
    return Delivery(alert.rule_id, to.channel_id, to.shown, reason, now, message)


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
