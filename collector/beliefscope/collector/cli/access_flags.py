"""The flags and commands for authentication."""

import argparse

from beliefscope.collector.cli.flags import AddCommand


def add_access(command: AddCommand, serve: argparse.ArgumentParser) -> None:
    serve.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="also answer to this host name; repeatable"
    )
