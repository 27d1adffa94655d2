"""Sends a test message to each of a rule's channels."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.alerts.channels.channel import Channel
from beliefscope.collector.alerts.journal import new_id, now
from beliefscope.collector.alerts.notifying import message_of
from beliefscope.collector.alerts.outbox import attempt
from beliefscope.collector.alerts.rules import MAX_CHANNELS, Rule
from beliefscope.schemas.alerts import Alert, AlertedFinding, TestResult

_EXAMPLE = AlertedFinding(
    id="example",
    project="default",
    run_id="example",
    agent="example",
    version=None,
    kind="overturned",
    step=7,
    belief="facts.window_days",
    before=30,
    after=14,
    score=0.9,
    summary="This is an example of a finding. Nothing has drifted.",
    tool="read_cache",
    quote='"window_days": 14',
)


def send_test(rule: Rule, settings: AlertSettings) -> list[TestResult]:
    """Once to each, with no retry and no record."""
    title, agents = "A test from Beliefscope", [rule.agent or _EXAMPLE.agent]
    alert = Alert(new_id(), "", rule.name, "", title, rule.severity, rule.project, agents, "/", now(), now())
    alert.finding = replace(_EXAMPLE, agent=agents[0]) if rule.on in ("finding", "new_cause") else None

    def send(channel: Channel) -> TestResult:
        outcome = attempt(channel, message_of(alert, "test", settings.site), settings.reach)
        return TestResult(str(channel), outcome.delivered, outcome.text)

    with ThreadPoolExecutor(MAX_CHANNELS) as pool:
        return list(pool.map(send, rule.destinations))
