"""A Slack incoming webhook. Agents' text goes only into plain_text objects, where nothing is a mention or markup."""

import json
import re
from html import escape
from typing import Literal

from beliefscope.collector.alerts.channels.channel import Outcome
from beliefscope.collector.alerts.channels.connection import Line
from beliefscope.collector.alerts.channels.http import HttpChannel
from beliefscope.collector.alerts.wording import details, headline
from beliefscope.schemas.alerts import Message
from beliefscope.schemas.belief import Json

_MAX_TEXT = 3000


class Slack(HttpChannel):
    pace = 1.0

    type: Literal["slack"]

    def send(self, message: Message, line: Line) -> Outcome:
        links = {
            "Open the step" if message.finding else "Open the runs": message.link,
            "Acknowledge or silence": message.alert_link,
        }
        linked = " · ".join(f"<{escape(url, quote=False)}|{label}>" for label, url in links.items() if len(url) < 2000)
        blocks = [
            _section(headline(message)),
            _section("\n".join(f"{name}: {text}" for name, text in details(message))),
        ]
        blocks += [{"type": "section", "text": {"type": "mrkdwn", "text": linked, "verbatim": True}}]
        quiet = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
        return self.post(line, json.dumps({"text": _inert(headline(message)), "blocks": blocks, **quiet}).encode(), {})


def _section(text: str) -> Json:
    return {"type": "section", "text": {"type": "plain_text", "text": _inert(text), "emoji": False}}


def _inert(text: str) -> str:
    # Servers that imitate Slack read @channel even in plain text.
    escaped = re.sub(r"(?<!\w)@(?=\w)", "@\u200b", escape(text, quote=False))
    return escaped if len(escaped) <= _MAX_TEXT else re.sub(r"&\w*$", "", escaped[: _MAX_TEXT - 1]) + "…"
