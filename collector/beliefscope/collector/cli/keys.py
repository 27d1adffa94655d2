"""`beliefscope keys`."""

import argparse
import json
import os
import re
import sys
from typing import Any
from urllib.parse import quote

from beliefscope.collector.cli.access_flags import admin_secret
from beliefscope.collector.cli.remote import OR_THE_ADMINS, client_for
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.text import printable
from beliefscope.sdk._client import ApiError, Client

_ROUTE = "/api/v1/keys"
_HEADINGS = ("ID", "ROLE", "PROJECT", "AGENTS", "CREATED", "REVOKED", "NAME")


def run(arguments: argparse.Namespace) -> int:
    """The server's secret comes first, since BELIEFSCOPE_API_KEY in the same shell is likely an agent's."""
    client = client_for(arguments.endpoint, "done", admin_secret())
    try:
        {"create": _create, "list": _list, "revoke": _revoke}[arguments.deed](client, arguments)
    except ApiError as error:
        raise Refusal(f"{error}{OR_THE_ADMINS * (error.status == 401)}") from None
    return 0


def _create(client: Client, arguments: argparse.Namespace) -> None:
    project = None if arguments.all_projects else arguments.project or os.environ.get("BELIEFSCOPE_PROJECT") or None
    wanted = {"role": arguments.role, "name": arguments.name, "agents": arguments.agent}
    issued = json.loads(client.post(_ROUTE, wanted | {"project": project, "all_projects": arguments.all_projects}))
    print(json.dumps(issued) if arguments.json else issued["secret"], flush=True)
    print(f"Made {_described(issued['key'])}. It is shown only this once.", file=sys.stderr)


def _list(client: Client, arguments: argparse.Namespace) -> None:
    keys = json.loads(client.get(_ROUTE, project=arguments.project))
    if arguments.json:
        return print(json.dumps(keys))
    if not keys:
        return print("There are no keys.")
    rows = [_HEADINGS, *map(_cells, keys)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    return None


def _revoke(client: Client, arguments: argparse.Namespace) -> None:
    # Of a whole key only the id is sent, since addresses end up in logs.
    key_id = re.sub(r"^bsk_([0-9a-f]+)_.*", r"\1", arguments.id.strip())
    if not key_id:
        raise Refusal("The id is empty.")
    key = json.loads(client.call("DELETE", f"{_ROUTE}/{quote(key_id, safe='', errors='replace')}"))
    print(json.dumps(key) if arguments.json else f"Revoked {_described(key)}.")


def _cells(key: dict[str, Any]) -> tuple[str, ...]:
    created, revoked = ((key[name] or "-")[:16].replace("T", " ") for name in ("created_at", "revoked_at"))
    about = key["role"], key["project"] or "(all)", ", ".join(key["agents"]) or "(any)"
    return tuple(map(printable, (key["id"], *about, created, revoked, key["name"])))


def _described(key: dict[str, Any]) -> str:
    where = f"the project {key['project']!r}" if key["project"] else "all projects"
    tied = f", tied to {' and '.join(map(repr, key['agents']))}" if key["agents"] else ""
    return f"the {key['role']} key {key['id']} for {where}{tied}"
