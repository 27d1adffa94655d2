"""The message as JSON, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import time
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
        try:
            if secret is not None and not _key(secret):
                raise binascii.Error
        except ValueError:
            raise ValueError(f"what follows {_PREFIX} must be base64") from None
        return secret

    def send(self, message: Message, line: Line) -> Outcome:
        body, now = _MESSAGE.dump_json(message), str(int(time.time()))
        headers = {"Idempotency-Key": message.id, "webhook-id": message.id, "webhook-timestamp": now}
        if self.secret:
            signature = hmac.digest(_key(self.secret), f"{message.id}.{now}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        # A 404 or a 401 may only be a deploy that is half done.
        return self.post(line, body, headers, is_final=lambda status: status == 410)


def _key(secret: str) -> bytes:
    if not secret.startswith(_PREFIX):
        return secret.encode()
    encoded = secret.removeprefix(_PREFIX).rstrip("=")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
