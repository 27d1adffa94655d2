"""Where messages go. A new channel is a module and a line here."""

from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, Discriminator, Tag

from beliefscope.collector.alerts.channels.channel import ChannelName
from beliefscope.collector.alerts.channels.email import Email
from beliefscope.collector.alerts.channels.pagerduty import PagerDuty
from beliefscope.collector.alerts.channels.slack import Slack
from beliefscope.collector.alerts.channels.webhook import Webhook


class Saved(BaseModel):
    """A channel that a rule already has, by the `id` that the API shows. Its secrets needn't be sent again."""

    id: str
    type: str | None = None
    destination: str | None = None
    name: ChannelName | None = None


def _type_of(channel: Any) -> str | None:
    if not isinstance(channel, dict):
        return "saved" if isinstance(channel, Saved) else getattr(channel, "type", None)
    is_saved = "id" in channel and channel.keys() <= Saved.model_fields.keys()
    return "saved" if is_saved else str(channel.get("type"))


AnyChannel: TypeAlias = Annotated[
    Annotated[Webhook, Tag("webhook")]
    | Annotated[Slack, Tag("slack")]
    | Annotated[PagerDuty, Tag("pagerduty")]
    | Annotated[Email, Tag("email")]
    | Annotated[Saved, Tag("saved")],
    Discriminator(
        _type_of,
        custom_error_type="channel_type",
        custom_error_message="its type must be webhook, slack, pagerduty or email",
    ),
]
