"""`beliefscope mcp`."""

import argparse
import os

from beliefscope.collector.assistant.server import create_server
from beliefscope.collector.assistant.tools import Unanswered
from beliefscope.collector.cli.remote import client_for
from beliefscope.sdk._client import ApiError


def run(arguments: argparse.Namespace) -> int:
    """It starts even if no collector is there yet: an assistant launches it once, and asks much later."""
    client, project = (
        client_for(arguments.endpoint, "served"),
        arguments.project or os.environ.get("BELIEFSCOPE_PROJECT"),
    )

    def get(path: str, /, **query: object) -> bytes:
        try:
            return client.get(path, **query, project=project)
        except ApiError as error:
            raise Unanswered(str(error)) from None

    create_server(get).run("stdio")
    return 0
