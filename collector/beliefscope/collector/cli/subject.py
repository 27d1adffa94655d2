"""`beliefscope export` and `beliefscope erase`."""

import argparse
import json
import os
import sys
from urllib.parse import quote

from beliefscope.collector.cli.remote import connect
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import counted, printable
from beliefscope.schemas.wire import encodable, fitted
from beliefscope.sdk._client import ApiError


def run(arguments: argparse.Namespace) -> int:
    is_export = arguments.command == "export"
    # As the SDK does with a name.
    subject = fitted(encodable(arguments.subject))
    project = fitted(encodable(arguments.project or os.environ.get("BELIEFSCOPE_PROJECT") or DEFAULT_PROJECT))
    if not subject:
        raise Refusal("The subject is empty.")
    client, own_project = connect(arguments.endpoint, "exported" if is_export else "erased")
    if own_project and project == DEFAULT_PROJECT:  # as the server takes it
        project = own_project
    route, who = f"/api/v1/subjects/{quote(subject, safe='')}", f"{subject!r} in project {project!r}"
    try:
        if is_export:
            sys.stdout.buffer.writelines(client.stream("GET", f"{route}/export", project=project))
            return 0
        if not arguments.yes:
            _confirm(f"Erase everything about {who} at {client.endpoint}? It can't be undone. [y/N] ")
        erased = json.loads(b"".join(client.stream("DELETE", route, project=project)))
    except ApiError as error:
        raise Refusal(printable(str(error))) from None
    if not any(erased.values()):
        print(f"Nothing is stored about {who}.")
        return 0
    entries = f"{erased['ledger_entries']:,} ledger {'entry' if erased['ledger_entries'] == 1 else 'entries'}"
    amounts = f"{counted(erased['runs'], 'run')}, {counted(erased['spans'], 'span')} and {entries}"
    print(f"Erased {who}: {amounts}, and its part in {counted(erased['alerts'], 'alert')}.")
    return 0


def _confirm(question: str) -> None:
    print(question, end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise Refusal("\nNothing was erased, because no answer came; --yes skips the question.")
    if answer.strip().lower() not in ("y", "yes"):
        raise Refusal("Nothing was erased.")
