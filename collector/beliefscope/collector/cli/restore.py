"""`beliefscope restore`."""

import argparse
from contextlib import closing

from tqdm import tqdm

from beliefscope.collector.cli.collecting import open_database
from beliefscope.collector.errors import Refusal, StoreUnavailable
from beliefscope.collector.store import Database, Store
from beliefscope.collector.store.copying import HEADS, Copying
from beliefscope.collector.upkeep.backup_file import BackupFile
from beliefscope.collector.upkeep.filling import Source, fill
from beliefscope.schemas.text import counted


def run(arguments: argparse.Namespace) -> int:
    with closing(BackupFile(arguments.file)) as backup, closing(open_database(arguments)) as database:
        held = copy(backup, database)
    print(f"Restored {held}, as of {backup.manifest.begun_at:%Y-%m-%d %H:%M} UTC.")
    return 0


def copy(source: Source | Database, target: Database) -> str:
    """Returns how much was copied, in words."""
    try:
        rows = Copying(Store(source).sql) if isinstance(source, Database) else source
        total = sum(rows.count(table.name) for table in rows.tables())
        with tqdm(total=total, unit=" rows", unit_scale=True, disable=None, leave=False) as progress:
            held = amounts(rows)
            fill(Copying(Store(target).sql), rows, progress.update)
    except StoreUnavailable as error:
        raise Refusal(f"Nothing was copied, because the store failed: {error}") from None
    return held


def amounts(source: Source) -> str:
    return f"{counted(source.count(HEADS), 'run')} and {counted(source.count('spans'), 'span')}"
