"""The backup file: a ZIP archive of each table's rows as JSON Lines, in pieces, and last of all a manifest."""

import io
import json
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, ValidationError

from beliefscope.collector.errors import Refusal, StoreUnavailable
from beliefscope.collector.store.copying import Copying, Table, storage_version
from beliefscope.schemas import __version__

FORMAT = 1
ERASED_MEANWHILE = "a subject was erased meanwhile, and part of it may be in what was sent"
_MANIFEST, _FAILURE = "manifest.json", "failure.txt"
# A piece is 16 MiB and one row, and a span's row is at most six times its 32 MiB.
_LARGEST_MEMBER = 256 * 2**20
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, NotImplementedError, OverflowError)


class Contents(BaseModel):
    name: str
    columns: tuple[str, ...]
    rows: int = 0
    pieces: list[str] = []


class Manifest(BaseModel):
    backup_format: int
    storage_version: int
    beliefscope: str
    begun_at: datetime
    tables: list[Contents] = []


class BrokenOff(Exception):
    """The backup that was being written is no good, and ends with this reason in place of a manifest."""


class _Outflow(io.RawIOBase):
    """It can't seek, so the archive is written straight through."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, data: Any) -> int:
        self._written.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        taken, self._written = self._written, []
        return b"".join(taken)


def backup_of(source: Copying) -> Generator[bytes]:
    """The file's bytes. Raises BrokenOff after the last of them if it is not whole."""
    outflow, failure = _Outflow(), None
    with ZipFile(outflow, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        try:
            yield from _write(source, archive, outflow)
        except (StoreUnavailable, BrokenOff) as error:
            failure = str(error) if isinstance(error, BrokenOff) else f"the store failed ({error})"
            archive.writestr(_FAILURE, failure)
    yield outflow.take()
    if failure:
        raise BrokenOff(failure)


def _write(source: Copying, archive: ZipFile, outflow: _Outflow) -> Generator[bytes]:
    manifest = Manifest(
        backup_format=FORMAT, storage_version=storage_version(), beliefscope=__version__, begun_at=datetime.now(UTC)
    )
    last_erasure = source.last_erasure()

    def check_erasures() -> None:
        if source.last_erasure() > last_erasure:
            raise BrokenOff(ERASED_MEANWHILE)

    for table in source.tables():
        manifest.tables.append(contents := Contents(name=table.name, columns=table.columns))
        with closing(source.pieces(table)) as pieces:
            for piece in pieces:
                contents.pieces.append(f"{table.name}/{len(contents.pieces):06}.jsonl")
                contents.rows += piece.count(b"\n")
                archive.writestr(contents.pieces[-1], piece)
                yield outflow.take()
                check_erasures()
    check_erasures()
    archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))


def failure_in(path: Path) -> str | None:
    """Why the server broke this backup off, if it says."""
    with suppress(OSError, *_DAMAGE), ZipFile(path) as archive:
        return _member(archive, _FAILURE).decode()
    return None


class BackupFile:
    """Raises Refusal unless all of it can be read, by this version. `called` is its name in messages."""

    def __init__(self, path: Path, called: str | None = None) -> None:
        self._called = called or str(path)
        with self._reading():
            self._archive = ZipFile(path)
        try:
            with self._reading():
                self.manifest = self._read_manifest()
            self._contents = {each.name: each for each in self.manifest.tables}
            for table in self.tables():
                if sum(piece.count(b"\n") for piece in self.pieces(table)) != self.count(table.name):
                    raise Refusal(f"{self._called} is damaged: {table.name} hasn't the rows that its manifest counts.")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._archive.close()

    def tables(self) -> list[Table]:
        return [Table(each.name, each.columns) for each in self.manifest.tables]

    def pieces(self, table: Table) -> Generator[bytes]:
        for name in self._contents[table.name].pieces:
            with self._reading():
                piece = _member(self._archive, name)
            yield piece

    def count(self, table: str) -> int:
        return self._contents[table].rows if table in self._contents else 0

    def _read_manifest(self) -> Manifest:
        names = self._archive.namelist()
        if _FAILURE in names:
            raise Refusal(f"{self._called} is not a whole backup: {_member(self._archive, _FAILURE).decode()}.")
        fields = json.loads(_member(self._archive, _MANIFEST)) if _MANIFEST in names else None
        if not isinstance(fields, dict) or not isinstance(fields.get("backup_format"), int):
            raise Refusal(f"{self._called} is not a Beliefscope backup, or is damaged: it has no manifest.")
        with suppress(ValidationError):
            # A later format may have other fields.
            if fields["backup_format"] > FORMAT or Manifest(**fields).storage_version > storage_version():
                raise Refusal(f"{self._called} was written by a newer Beliefscope; upgrade Beliefscope to read it.")
        return Manifest(**fields)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Refusal(f"{self._called} can't be read: {(error.strerror or 'it is damaged').lower()}.") from None
        except _DAMAGE:
            raise Refusal(f"{self._called} is cut short or damaged, or is not a Beliefscope backup.") from None


def _member(archive: ZipFile, name: str) -> bytes:
    """Its checksum is checked."""
    if archive.getinfo(name).file_size > _LARGEST_MEMBER:
        raise BadZipFile(name)
    with archive.open(name) as member:
        return member.read(_LARGEST_MEMBER + 1)
