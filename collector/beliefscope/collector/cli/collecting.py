"""The flags that say where the store is, and what a server process does with it."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from beliefscope.collector.errors import Refusal

if TYPE_CHECKING:
    from beliefscope.collector.store import Database


def add_store_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--data", type=Path, metavar="DIR", help="default: ~/.local/share/beliefscope")
    command.add_argument(
        "--clickhouse",
        metavar="URL",
        default=os.environ.get("BELIEFSCOPE_CLICKHOUSE"),
        help="use a ClickHouse server, as in http://user:password@host:8123/database; default: $BELIEFSCOPE_CLICKHOUSE",
    )
    command.add_argument(
        "--cluster",
        metavar="NAME",
        default=os.environ.get("BELIEFSCOPE_CLUSTER") or None,
        help="make replicated and distributed tables on this ClickHouse cluster; default: $BELIEFSCOPE_CLUSTER",
    )


def data_folder(arguments: argparse.Namespace) -> Path:
    default = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "beliefscope"
    return Path(arguments.data or default).expanduser()


def open_database(arguments: argparse.Namespace) -> "Database":
    from beliefscope.collector.store import open_embedded, open_server

    if arguments.clickhouse and arguments.data:
        raise Refusal("--data is for embedded ClickHouse, so it can't go with --clickhouse or BELIEFSCOPE_CLICKHOUSE.")
    if arguments.cluster and not arguments.clickhouse:
        raise Refusal("--cluster is for a ClickHouse server, so it needs --clickhouse URL.")
    if arguments.clickhouse:
        return open_server(arguments.clickhouse, arguments.cluster)
    return open_embedded(data_folder(arguments))
