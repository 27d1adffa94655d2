"""The message as JSON, signed as the Standard Webhooks specification says."""

import base64
import hmac
import time
from contextlib import suppress
from typing import Literal

from pydantic import Field, TypeAdapter, field_validator

from beliefscope.collector.alerts.channels.channel import Outcome
from beliefscope.collector.alerts.channels.connection import Line
from beliefscope.collector.alerts.channels.http import HttpChannel
from beliefscope.schemas.alerts import Message

_MESSAGE = TypeAdapter(Message)
_PREFIX = "whsec_"


class Webhook(HttpChannel):
    type: Literal["webhook"]
    secret: str | None = Field(None, min_length=1, max_length=512, description="Signs each message.")

    @field_validator("secret")
    @classmethod
    def _is_usable(cls, secret: str | None) -> str | None:
        if secret is not None and not _keys(secret):
            raise ValueError(f"what follows {_PREFIX} must be base64")
        return secret

    def send(self, message: Message, line: Line) -> Outcome:
        body, now = _MESSAGE.dump_json(message), str(int(time.time()))
        headers = {"Idempotency-Key": message.id, "webhook-id": message.id, "webhook-timestamp": now}
        if self.secret:
            signed = (hmac.digest(key, f"{message.id}.{now}.".encode() + body, "sha256") for key in _keys(self.secret))
            headers["webhook-signature"] = " ".join(f"v1,{base64.b64encode(each).decode()}" for each in signed)
        # A 404 or a 401 may only be a deploy that is half done.
        return self.post(line, body, headers, is_final=lambda status: status == 410)


def _keys(secret: str) -> list[bytes]:
    """The libraries read any secret as base64, but others take one with no prefix as it is. One match is enough."""
    is_marked = secret.startswith(_PREFIX)
    keys = [] if is_marked else [secret.encode()]
    encoded = secret.strip().removeprefix(_PREFIX).rstrip("=")
    with suppress(ValueError):
        # Python's library passes over other characters than base64's, and so must this.
        padding = "=" * (-len(encoded) % 4) if is_marked else "=="
        keys.append(base64.b64decode(encoded + padding, validate=is_marked))
    return [key for key in keys if key]
