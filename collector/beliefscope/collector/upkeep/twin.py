"""Opens a stopped data folder without changing it. ClickHouse would merge its parts, and migrations would run."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from beliefscope.collector.errors import Refusal
from beliefscope.collector.store import Database, open_embedded


@contextmanager
def open_twin(folder: Path) -> Iterator[Database]:
    """A copy that shares the large files, and so takes no room. No server can start on the folder meanwhile."""
    if not (folder / "clickhouse").is_dir():
        raise Refusal(f"{folder} is not a Beliefscope data folder.")
    twin = folder / "moving"
    try:
        with _locked(folder):
            shutil.rmtree(twin, ignore_errors=True)  # of a move that was killed
            try:
                twin.mkdir(mode=0o700)
                shutil.copytree(folder / "clickhouse", twin / "clickhouse", symlinks=True, copy_function=_share)
                with closing(open_embedded(twin)) as database:
                    yield database
            finally:
                shutil.rmtree(twin, ignore_errors=True)
    except OSError as error:
        reason = (error.strerror or "some of its files can't be copied").lower()
        raise Refusal(f"The data folder {folder} can't be used: {reason}.") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import fcntl

    with (folder / "beliefscope.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise Refusal(f"The data folder {folder} is in use; stop its server first.") from None
        yield


def _share(source: str, target: str) -> None:
    """A column's file is never written again, which isn't so for all of the small ones."""
    if source.endswith(".bin"):
        with suppress(OSError):
            return os.link(source, target)
    shutil.copy2(source, target)
    return None
