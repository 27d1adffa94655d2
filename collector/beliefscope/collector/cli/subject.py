"""`beliefscope export` and `beliefscope erase`."""

import argparse
import http.client
import json
import os
import sys
import urllib.request
from collections.abc import Iterator
from urllib.parse import quote, urlencode

from beliefscope.collector.cli.remote import connect
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import counted, printable
from beliefscope.schemas.wire import encodable, fitted
from beliefscope.sdk._http import Http

_PATIENCE = 3600
_CHUNK = 2**16


class _Streaming(Http):
    def chunks(self, method: str, url: str) -> Iterator[bytes]:
        """Raises Refusal with a sentence, also where the answer breaks off."""
        try:
            request = urllib.request.Request(url, headers=self._headers, method=method)
            with self._opener.open(request, timeout=self._timeout) as response:
                if response.status != 200:
                    said = printable(response.read(400).decode(errors="replace"))
                    raise Refusal(f"The server answered {response.status}: {said}")
                yield from iter(lambda: response.read(_CHUNK), b"")
        except (OSError, http.client.HTTPException) as error:
            raise Refusal(f"The server's answer broke off ({error}); run the command again.") from None


def run(arguments: argparse.Namespace) -> int:
    is_export = arguments.command == "export"
    # As the SDK does with a name.
    subject = fitted(encodable(arguments.subject))
    project = fitted(encodable(arguments.project or os.environ.get("BELIEFSCOPE_PROJECT") or DEFAULT_PROJECT))
    if not subject:
        raise Refusal("The subject is empty.")
    endpoint, key = (
        connect(arguments.endpoint, "exported" if is_export else "erased").endpoint,
        os.environ.get("BELIEFSCOPE_API_KEY"),
    )
    server = _Streaming(endpoint, {"Authorization": f"Bearer {key}"} if key else {}, _PATIENCE)
    url = (
        f"{endpoint}/api/v1/subjects/{quote(subject, safe='')}{'/export' * is_export}?{urlencode({'project': project})}"
    )
    if is_export:
        sys.stdout.buffer.writelines(server.chunks("GET", url))
        return 0
    who = f"{subject!r} in project {project!r}"
    if not arguments.yes:
        _confirm(f"Erase everything about {who} at {endpoint}? It can't be undone. [y/N] ")
    erased = json.loads(b"".join(server.chunks("DELETE", url)))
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
