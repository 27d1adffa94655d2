"""The running server that a command speaks to."""

import os

from beliefscope.collector.errors import Refusal
from beliefscope.sdk._client import ApiError, Client
from beliefscope.sdk._settings import DEFAULT_ENDPOINT


def connect(endpoint: str | None, done: str) -> Client:
    """`done` completes "Nothing was …"."""
    endpoint = endpoint or os.environ.get("BELIEFSCOPE_ENDPOINT") or DEFAULT_ENDPOINT
    try:
        client = Client(endpoint, os.environ.get("BELIEFSCOPE_API_KEY"))
        client.healthy()
    except ValueError as error:
        raise Refusal(f"Nothing was {done}, because {error}.") from None
    except ApiError as error:
        raise Refusal(str(error)) from None
    return client
