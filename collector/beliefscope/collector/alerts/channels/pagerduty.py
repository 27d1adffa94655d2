"""PagerDuty's Events API v2. The alert's id is the dedup key, so its incident is acknowledged and resolved with it."""

import json
from typing import Literal

from pydantic import Field

from beliefscope.collector.alerts.channels.channel import Outcome
from beliefscope.collector.alerts.channels.connection import Line
from beliefscope.collector.alerts.channels.http import HttpChannel, Url
from beliefscope.collector.alerts.wording import details, headline, one_line
from beliefscope.schemas.alerts import Message
from beliefscope.schemas.belief import Json

_ACTIONS = {"firing": "trigger", "test": "trigger", "acknowledged": "acknowledge", "resolved": "resolve"}
_MAX_SUMMARY = 1024


class PagerDuty(HttpChannel):
    acknowledges = True

    type: Literal["pagerduty"]
    url: Url = "https://events.pagerduty.com/v2/enqueue"
    routing_key: str = Field(min_length=32, max_length=32, description="The integration key.")

    @property
    def address(self) -> tuple[str, ...]:
        return *super().address, self.routing_key

    def send(self, message: Message, line: Line) -> Outcome:
        action = _ACTIONS[message.status]
        event = {"routing_key": self.routing_key, "dedup_key": message.alert_id, "event_action": action}
        outcome = self.post(line, json.dumps(event | (_trigger(message) if action == "trigger" else {})).encode(), {})
        if message.status == "test" and outcome.delivered:  # it shouldn't leave an incident open
            return self.post(line, json.dumps(event | {"event_action": "resolve"}).encode(), {})
        return outcome


def _trigger(message: Message) -> dict[str, Json]:
    payload = {
        "summary": one_line(headline(message), _MAX_SUMMARY),
        "source": one_line(", ".join(message.agents), 200) or "beliefscope",
        "severity": message.severity,
        "timestamp": message.last_seen_at.isoformat(),
        "custom_details": dict(details(message)),
    }
    payload |= {"class": one_line(message.finding.kind, 200)} if message.finding else {}
    links = [{"href": message.link, "text": "Open the step" if message.finding else "Open the runs"}]
    return {"payload": payload, "links": links, "client": "Beliefscope", "client_url": message.alert_link}
