"""`beliefscope backup`."""

import argparse
import http.client
import json
import os
import sys
import tempfile
import urllib.request
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from tqdm import tqdm

from beliefscope.collector.cli.access_flags import admin_secret
from beliefscope.collector.cli.remote import connect
from beliefscope.collector.cli.restore import amounts
from beliefscope.collector.errors import Refusal
from beliefscope.collector.upkeep.backup_file import ERASED_MEANWHILE, BackupFile, failure_in
from beliefscope.schemas.text import printable
from beliefscope.sdk._http import Http

_PATIENCE, _CHUNK, _ATTEMPTS = 600, 2**18, 3


class _Download(Http):
    def into(self, file: IO[bytes], url: str) -> str | None:
        """Returns why the answer broke off, if it did."""
        with tqdm(unit="B", unit_scale=True, disable=None, leave=False) as progress:
            try:
                response = self._opener.open(urllib.request.Request(url, headers=self._headers), timeout=self._timeout)
            except (OSError, http.client.HTTPException) as error:
                return f"the server didn't answer ({error})"
            with response:
                if response.status != 200:
                    return f"the server answered {response.status}: {_detail(response.read(1000))}"
                while True:
                    try:
                        chunk = response.read1(_CHUNK)
                    except (OSError, http.client.HTTPException):
                        return "the server's answer broke off"
                    if not chunk:
                        return None
                    progress.update(file.write(chunk))


def _detail(body: bytes) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(body)["detail"]).rstrip(".")
    return body.decode(errors="replace")


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.file
    if path.exists() and not path.is_file():
        raise Refusal(f"{path} is not a file; name the file to write.")
    if path.exists() and not arguments.force:
        raise Refusal(f"{path} exists; choose another name, or replace it with --force.")
    key = admin_secret() or os.environ.get("BELIEFSCOPE_API_KEY", "").strip()
    endpoint = connect(arguments.endpoint, "backed up").endpoint
    server = _Download(endpoint, {"Authorization": f"Bearer {key}"} if key else {}, _PATIENCE)
    try:
        for attempts_left in reversed(range(_ATTEMPTS)):
            if (failure := _save(server, f"{endpoint}/api/v1/backup", path)) is None:
                return 0
            if failure != ERASED_MEANWHILE or not attempts_left:
                break
            print(f"Starting over, because {failure}.", file=sys.stderr)
    except OSError as error:
        failure = f"{path} can't be written: {(error.strerror or '').lower()}"
    raise Refusal(f"Nothing was backed up, because {printable(str(failure))}.")


def _save(server: _Download, url: str, path: Path) -> str | None:
    """Returns why it failed, if it did."""
    # Only its owner can read a temporary file, and it stays so.
    handle, name = tempfile.mkstemp(".partial", f".{path.name[:100]}.", path.parent)
    partial = Path(name)
    try:
        with open(handle, "wb") as file:
            failure = server.into(file, url)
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


def _sync(folder: Path) -> None:
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
