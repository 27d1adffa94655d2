"""`beliefscope export`, `erase` and `erasures`."""

import argparse
import os
import sys
import time
from urllib.parse import quote

from pydantic import TypeAdapter

from beliefscope.collector.cli.remote import connect
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.erasure import Erased, Erasure, ErasurePlan, Erasures
from beliefscope.schemas.paths import link
from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.text import printable
from beliefscope.schemas.wire import encodable, fitted
from beliefscope.sdk._client import ApiError, Client

_JOB = TypeAdapter(Erasure)
_GOES_ON = "The server goes on with it, also after a restart; `beliefscope erasures` shows how far it is."
# For a server that restarts, or a store that is away for a moment.
_SECONDS_OF_TROUBLE = 30


def run(arguments: argparse.Namespace) -> int:
    try:
        if arguments.command == "erasures":
            _list(connect(arguments.endpoint, "listed").client, arguments.project)
        else:
            _export_or_erase(arguments)
    except ApiError as error:
        raise Refusal(printable(str(error))) from None
    return 0


def _export_or_erase(arguments: argparse.Namespace) -> None:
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
    if is_export:
        sys.stdout.buffer.writelines(client.stream("GET", f"{route}/export", project=project))
        return
    plan = TypeAdapter(ErasurePlan).validate_json(b"".join(client.stream("GET", f"{route}/erasure", project=project)))
    print(*map(printable, plan.sentences), sep="\n", file=sys.stderr)
    if not arguments.yes:
        _confirm(f"Erase everything about {who} at {client.endpoint}? It can't be undone. [y/N] ")
    job = _JOB.validate_json(client.call("DELETE", link(route, project=project, wait="0")))
    if arguments.no_wait:
        print(f"The erasure of {who} is queued as {job.id}. {_GOES_ON}")
    elif (job := _followed(client, job)).erased == Erased() and not job.edited_runs:
        print(f"Nothing is stored about {who}.")
    else:
        print(f"Erased {who}: {job.outcome}")


def _confirm(question: str) -> None:
    print(question, end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise Refusal("\nNothing was erased, because no answer came; --yes skips the question.")
    if answer.strip().lower() not in ("y", "yes"):
        raise Refusal("Nothing was erased.")


def _followed(client: Client, job: Erasure) -> Erasure:
    """Returns it once it is done."""
    began = went_well = time.monotonic()
    said = ""
    while job.state != "done":
        time.sleep(min(0.1 + (time.monotonic() - began) / 10, 2))
        try:
            job = _JOB.validate_json(client.get(f"/api/v1/erasures/{job.id}"))
        except ApiError as error:
            news = f"The erasure {job.id} can't be followed. {error}"
        else:
            news = f"The erasure {job.id} {job.progress.rstrip('.')}."
            went_well = went_well if job.state == "held_up" else time.monotonic()
        if time.monotonic() - went_well > _SECONDS_OF_TROUBLE:
            raise Refusal(printable(f"{news} {_GOES_ON}"))
        if news != said and job.state != "done":
            print(printable(said := news), file=sys.stderr)
    return job


def _list(client: Client, project: str | None) -> None:
    jobs = TypeAdapter(Erasures).validate_json(client.get("/api/v1/erasures", project=project)).erasures
    for job in jobs:
        who = f"{job.subject!r} in project {job.project!r}" if job.subject else f"project {job.project!r}"
        how = f"is done: {job.outcome}" if job.state == "done" else job.progress
        print(printable(f"{job.id}  {job.requested_at:%Y-%m-%d %H:%M:%S} UTC  {who}  {how}"))
    if not jobs:
        print("No erasure has been asked for.")
