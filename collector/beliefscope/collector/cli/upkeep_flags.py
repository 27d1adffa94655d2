"""The commands that look after a store."""

from pathlib import Path

from beliefscope.collector.cli.collecting import add_store_flags
from beliefscope.collector.cli.flags import AddCommand, add_endpoint_flag


def add_upkeep(command: AddCommand) -> None:
    backup = command("backup", "backup", "Save everything that a running server holds to one file.")
    backup.add_argument("file", type=Path, metavar="FILE", help="a ZIP archive; it appears once it is whole")
    backup.add_argument("--force", action="store_true", help="replace a file of the same name")
    add_endpoint_flag(backup)

    restore = command("restore", "restore", "Fill an empty store from a backup, with no server running on it.")
    restore.add_argument("file", type=Path, metavar="FILE", help="as `beliefscope backup` wrote it")
    add_store_flags(restore)

    add_store_flags(
        command("move", "move", "Copy a stopped data folder into an empty database on a ClickHouse server.")
    )

    add_endpoint_flag(command("doctor", "doctor", "Check the install, the SDK's settings, the server and its store."))
