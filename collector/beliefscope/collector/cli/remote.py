"""The running server that a command speaks to."""

import json
import os
from typing import NamedTuple

from beliefscope.collector.cli.access_flags import admin_secret
from beliefscope.collector.errors import Refusal
from beliefscope.sdk._client import ApiError, Client
from beliefscope.sdk._settings import DEFAULT_ENDPOINT

OR_THE_ADMINS = " This command also takes the server's BELIEFSCOPE_ADMIN_KEY."


class Remote(NamedTuple):
    """`project` is the one that the key is for, if it isn't for all."""

    client: Client
    project: str | None


def client_for(endpoint: str | None, done: str, key: str | None = None) -> Client:
    """`done` completes "Nothing was …"."""
    endpoint = endpoint or os.environ.get("BELIEFSCOPE_ENDPOINT") or DEFAULT_ENDPOINT
    try:
        return Client(endpoint, key or os.environ.get("BELIEFSCOPE_API_KEY"))
    except ValueError as error:
        raise Refusal(f"Nothing was {done}, because {error}.") from None


def connect(endpoint: str | None, done: str, for_all_projects: bool = False) -> Remote:
    """To a server that answers, and takes the key. The admin key comes first only for work on all projects."""
    wants_admin = for_all_projects or not os.environ.get("BELIEFSCOPE_API_KEY")
    client = client_for(endpoint, done, admin_secret() if wants_admin else None)
    try:
        client.healthy()
    except ApiError as error:
        raise Refusal(str(error)) from None
    try:
        return Remote(client, json.loads(client.get("/api/v1/keys/self"))["project"])
    except ApiError as error:
        if error.status == 401:  # anything else is for the command's own request to find
            raise Refusal(f"Nothing was {done}. {error}{OR_THE_ADMINS}") from None
    return Remote(client, None)
