"""`beliefscope backup`."""

import argparse
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import IO

from tqdm import tqdm

from beliefscope.collector.cli.remote import connect
from beliefscope.collector.cli.restore import amounts
from beliefscope.collector.errors import Refusal
from beliefscope.collector.upkeep.backup_file import ERASED_MEANWHILE, BackupFile, failure_in
from beliefscope.schemas.text import printable
from beliefscope.sdk._client import ApiError, Client

_ATTEMPTS = 3


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.file
    if path.exists() and not path.is_file():
        raise Refusal(f"{path} is not a file; name the file to write.")
    if path.exists() and not arguments.force:
        raise Refusal(f"{path} exists; choose another name, or replace it with --force.")
    client = connect(arguments.endpoint, "backed up", for_all_projects=True).client
    try:
        for attempts_left in reversed(range(_ATTEMPTS)):
            if (failure := _save(client, path)) is None:
                return 0
            if failure != ERASED_MEANWHILE or not attempts_left:
                break
            print(f"Starting over, because {failure}.", file=sys.stderr)
    except OSError as error:
        failure = f"{path} can't be written: {(error.strerror or '').lower()}"
    raise Refusal(f"Nothing was backed up, because {printable(str(failure))}.")


def _save(client: Client, path: Path) -> str | None:
    """Returns why it failed, if it did."""
    # Only its owner can read a temporary file, and it stays so.
    handle, name = tempfile.mkstemp(".partial", f".{path.name[:100]}.", path.parent)
    partial = Path(name)
    try:
        with open(handle, "wb") as file:
            failure = _download(client, file)
            file.flush()
            os.fsync(handle)
        if failure:
            return failure_in(partial) or failure
        with closing(BackupFile(partial, "Nothing was backed up, because what the server sent")) as backup:
            held = amounts(backup)
        partial.replace(path)
        _sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)
    print(f"Backed up {held} to {printable(str(path))} ({tqdm.format_sizeof(path.stat().st_size, 'B')}).")
    return None


def _download(client: Client, file: IO[bytes]) -> str | None:
    """Returns why it failed, if it did."""
    with tqdm(unit="B", unit_scale=True, disable=None, leave=False) as progress:
        try:
            for chunk in client.stream("GET", "/api/v1/backup"):
                progress.update(file.write(chunk))
        except ApiError as error:
            said = str(error).rstrip(".")
            return f"the server answered {error.status}: {said}" if error.status else said[0].lower() + said[1:]
    return None


def _sync(folder: Path) -> None:
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
