"""The running server that a command speaks to."""

import os

from beliefscope.collector.errors import Refusal
from beliefscope.sdk._client import ApiError, Client
from beliefscope.sdk._settings import DEFAULT_ENDPOINT


def client_for(endpoint: str | None, done: str, key: str | None = None) -> Client:
    """`done` completes "Nothing was …"."""
    endpoint = endpoint or os.environ.get("BELIEFSCOPE_ENDPOINT") or DEFAULT_ENDPOINT
    try:
        return Client(endpoint, key or os.environ.get("BELIEFSCOPE_API_KEY"))
    except ValueError as error:
        raise Refusal(f"Nothing was {done}, because {error}.") from None


def connect(endpoint: str | None, done: str) -> Client:
    """To a server that answers, and takes the key."""
    client = client_for(endpoint, done)
    try:
        client.healthy()
    except ApiError as error:
        raise Refusal(str(error)) from None
    try:
        client.get("/api/v1/keys/self")
    except ApiError as error:
        if error.status == 401:  # anything else is for the command's own request to find
            raise Refusal(f"Nothing was {done}. {error}") from None
    return client
