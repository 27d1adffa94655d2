"""The folder in which batches wait for one endpoint, project and API key. Processes share it.

A file's name says when it was made, who owns it and its size. An owner holds a lock for as long as it lives, and
nobody else touches its files until then. After that, the first to rename one owns it.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

from beliefscope.schemas.run import DEFAULT_PROJECT
from beliefscope.schemas.wire import digest_of
from beliefscope.sdk._batch import Batch
from beliefscope.sdk._guard import warn_once
from beliefscope.sdk._settings import Settings
from beliefscope.sdk._spool_file import SUFFIX, Damaged, read_summary

if sys.platform != "win32":
    import fcntl

_BLOCK = 4096
_PARTIAL, _LOCK, _REFUSED = ".partial", ".lock", "refused"
# What no process has come for by then is removed.
_KEPT_SECONDS = 30 * 24 * 3600
# A lock that is younger may be about to be taken.
_NEW_LOCK_SECONDS = 60

_spools: WeakSet["Spool"] = WeakSet()


class Spool:
    """For one thread at a time. Its methods may raise OSError."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.root, self.bound = folder / "spool", settings.spool_bytes
        self._destination = digest_of(f"{settings.url} {settings.project}")
        self._names_project = settings.project != DEFAULT_PROJECT
        self.use_key(settings)
        self._owner = os.urandom(8).hex()
        self._lock: int | None = None
        self._used, self._count_at = 0, 0.0
        self._swept = self.stranded = False
        _spools.add(self)

    def use_key(self, settings: Settings) -> None:
        """A key decides the project where none is named. The digest is too short to find the key from."""
        self.folder = self.root / f"{self._destination}-{digest_of(repr(sorted(settings.headers.items())))[:8]}"
        self._count_at = 0.0

    def used(self) -> int:
        """By all processes. A folder that takes long to list is listed less often."""
        if (now := time.monotonic()) >= self._count_at:
            names = _names(self.folder)
            self._used = sum(on_disk(parts[2]) for name in names if (parts := _parsed(name)))
            self._count_at = now + (len(names) > 200) * len(names) / 10_000
        return self._used

    def write(self, batch: Batch, data: bytes) -> None:
        self._own_folder()
        path = self._path(batch.made, len(data))
        partial = path.with_suffix(_PARTIAL)
        try:
            with open(partial, "xb", opener=_private) as file:
                file.write(data)
            partial.replace(path)
        except OSError:
            _remove(partial)
            raise
        batch.file, batch.file_size = path, on_disk(len(data))
        self._used += batch.file_size

    def remove(self, batch: Batch) -> None:
        if batch.file:
            _remove(batch.file)
            self._used -= batch.file_size

    def left_behind(self, agents: frozenset[str]) -> Iterator[Batch | None]:
        """Takes over the batches of processes that have ended, oldest first. None stands for a damaged file.

        Those from under another key must be of these `agents`. If no project is named, that key may stand for another
        one, so they are taken only once the collector has refused it. Until then they are `stranded`. With no agents,
        the process is there to empty the spool, and all that it can't take is.
        """
        if not self.root.is_dir():
            self.stranded = False
            return
        _check_private(self.root)
        folders = [self.root / name for name in _names(self.root)]
        if not self._swept:
            self._swept = True
            for folder in folders:
                _sweep(folder)
        stranded = False
        for folder in (each for each in folders if each != self.folder):
            if not agents:
                stranded = stranded or any(self._ownerless(folder))
            elif folder.name.startswith(self._destination):
                may_take = self._names_project or (folder / _REFUSED).exists()
                for path, batch in self._summaries(folder):
                    if may_take and (batch is None or batch.agents <= agents):
                        yield from self._adopt(path, batch)
                    elif batch and batch.agents & agents:
                        stranded = True
        self.stranded = stranded
        for path, batch in self._summaries(self.folder):
            yield from self._adopt(path, batch)

    def note_refusal(self, is_refused: bool) -> None:
        if is_refused:
            self._own_folder()
            os.close(_private(self.folder / _REFUSED, os.O_CREAT | os.O_WRONLY))
        else:
            _remove(self.folder / _REFUSED)

    def release(self) -> None:
        """Its files are anyone's from now on."""
        if self._lock is not None:
            self.close_lock()
            _remove(self.root / f"{self._owner}{_LOCK}")

    def close_lock(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            os.close(lock)

    def _ownerless(self, folder: Path) -> Iterator[Path]:
        alive = {self._owner: True}
        for name in sorted(_names(folder)):
            if (parts := _parsed(name)) is None:
                continue
            if (owner := parts[1]) not in alive:
                alive[owner] = _is_held(self.root / f"{owner}{_LOCK}")
            if alive[owner]:
                continue
            if name.endswith(_PARTIAL):
                _remove(folder / name)
            else:
                yield folder / name

    def _summaries(self, folder: Path) -> Iterator[tuple[Path, Batch | None]]:
        for path in self._ownerless(folder):
            try:
                yield path, read_summary(path)
            except FileNotFoundError:  # another process was quicker
                continue
            except Damaged:
                yield path, None

    def _adopt(self, path: Path, batch: Batch | None) -> Iterator[Batch | None]:
        with suppress(FileNotFoundError):
            if batch:
                self._own_folder()
                size = path.stat().st_size
                batch.file, batch.file_size = path.rename(self._path(batch.made, size)), on_disk(size)
            else:
                path.unlink()
            yield batch

    def _path(self, made: int, size: int) -> Path:
        return self.folder / f"{made:020}-{self._owner}-{size}-{os.urandom(4).hex()}{SUFFIX}"

    def _own_folder(self) -> None:
        self.root.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.root.mkdir(0o700, exist_ok=True)
        _check_private(self.root)
        self.folder.mkdir(0o700, exist_ok=True)
        path = self.root / f"{self._owner}{_LOCK}"
        if self._lock is None or not path.exists():  # anyone may empty a cache
            self.close_lock()
            self._lock = _private(path, os.O_CREAT | os.O_RDWR)
            if sys.platform != "win32":
                fcntl.flock(self._lock, fcntl.LOCK_EX)


def on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _parsed(name: str) -> tuple[int, str, int] | None:
    stem, suffix = os.path.splitext(name)
    parts = stem.split("-")
    if suffix in (SUFFIX, _PARTIAL) and len(parts) == 4 and parts[0].isdecimal() and parts[2].isdecimal():
        return int(parts[0]), parts[1], int(parts[2])
    return None


def _sweep(path: Path) -> None:
    """Removes a lock that nobody holds, or a folder's files that are too old and then the folder."""
    with suppress(OSError):
        age = time.time() - path.stat().st_mtime
        if path.suffix == _LOCK:
            if age > _NEW_LOCK_SECONDS and not _is_held(path):
                path.unlink()
            return
        names, oldest = _names(path), time.time_ns() - _KEPT_SECONDS * 10**9
        for name in names:
            if (parts := _parsed(name)) and parts[0] < oldest and not _is_held(path.parent / f"{parts[1]}{_LOCK}"):
                (path / name).unlink()
                warn_once("expired", f"spans that had waited in {path.parent} for 30 days were removed.")
        if age > _KEPT_SECONDS and set(names) <= {_REFUSED}:
            _remove(path / _REFUSED)
            path.rmdir()


def _is_held(lock: Path) -> bool:
    try:
        if sys.platform == "win32":
            lock.unlink()  # which fails while it is open
        else:
            with lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False


def _check_private(root: Path) -> None:
    """Whoever could put files there could have them sent under this process's key."""
    if sys.platform != "win32":
        held = root.stat()
        if held.st_uid != os.geteuid():
            raise PermissionError("it belongs to another user")
        if held.st_mode & 0o077:
            root.chmod(0o700)


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _after_fork_in_child() -> None:
    """A child that kept its copy of a lock would make its parent look alive."""
    for spool in list(_spools):
        with suppress(OSError):
            spool.close_lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
