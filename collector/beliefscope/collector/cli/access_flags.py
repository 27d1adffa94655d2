"""The flags, variables and commands for authentication."""

import argparse
import os
import re
from pathlib import Path

from beliefscope.collector.cli.flags import AddCommand, add_endpoint_flag
from beliefscope.collector.errors import Refusal
from beliefscope.schemas.access import ROLES

MAKE_ONE = "export BELIEFSCOPE_ADMIN_KEY=$(openssl rand -hex 32)"

_SHORTEST, _LONGEST = 32, 512


def add_access(command: AddCommand, serve: argparse.ArgumentParser) -> None:
    serve.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="also answer to this host name; repeatable"
    )
    serve.add_argument(
        "--no-auth",
        action="store_true",
        help="let in whoever reaches the port, even off loopback or with stored keys: for behind your own login",
    )
    keys = command("keys", "keys", "Make, list and revoke a server's API keys, as its admin.")
    deeds = keys.add_subparsers(dest="deed", required=True, metavar="ACTION")

    def deed(name: str, summary: str) -> argparse.ArgumentParser:
        added = deeds.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.add_argument("--json", action="store_true", help="print the server's answer as JSON")
        add_endpoint_flag(added)
        return added

    create = deed("create", "Make a key, and print it this once.")
    create.add_argument(
        "--role", required=True, choices=ROLES, help="ingest is for agents, read changes nothing, admin does all"
    )
    where = create.add_mutually_exclusive_group()
    where.add_argument("--project", help="default: $BELIEFSCOPE_PROJECT, or your key's project, or 'default'")
    where.add_argument("--all-projects", action="store_true", help="for every project")
    create.add_argument(
        "--agent", action="append", default=[], metavar="NAME", help="let it act only as this agent; repeatable"
    )
    create.add_argument("--name", default="", help="what it is for")
    deed("list", "List the keys, without their secrets.").add_argument(
        "--project", help="default: all that you may see"
    )
    deed("revoke", "Revoke a key, for good.").add_argument("id", metavar="ID", help="as `list` shows it, or the key")


def admin_secret() -> str | None:
    """Raises Refusal where one is given that can't be used."""
    name, secret = "BELIEFSCOPE_ADMIN_KEY", os.environ.get("BELIEFSCOPE_ADMIN_KEY")
    if file := os.environ.get("BELIEFSCOPE_ADMIN_KEY_FILE"):
        if secret:
            raise Refusal("Set BELIEFSCOPE_ADMIN_KEY or BELIEFSCOPE_ADMIN_KEY_FILE, not both.")
        try:
            with Path(file).open(encoding="utf-8-sig", errors="replace") as opened:
                name, secret = f"The key in {file}", opened.read(4 * _LONGEST)
        except OSError as error:
            raise Refusal(f"The admin key's file {file} can't be read: {(error.strerror or '').lower()}.") from None
    elif not secret:
        return None
    if not re.fullmatch(f"[!-~]{{{_SHORTEST},{_LONGEST}}}", secret := secret.strip()):
        raise Refusal(
            f"{name} must be {_SHORTEST} to {_LONGEST} ASCII characters with no space; make one with: {MAKE_ONE}"
        )
    return secret
