"""A real Valkey or Redis server on loopback, which keeps nothing on disk unless it is told to SAVE."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest
from valkey import Valkey, ValkeyError

from support.server import eventually

PASSWORD = "s3cret-of-the-queue"


def program():
    found = shutil.which("valkey-server") or shutil.which("redis-server")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs valkey-server or redis-server")
    return found


class ValkeyServer:
    def __init__(self, folder, flags=("--save", "", "--requirepass", PASSWORD)):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._command = [program(), *flags, "--bind", "127.0.0.1", "--port", str(self.port), "--dir", folder]
        self.url = f"valkey://:{PASSWORD}@127.0.0.1:{self.port}"
        self.client = Valkey.from_url(self.url, decode_responses=True)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.client.close()
        self.kill()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, "the queue's server has ended"
        with suppress(ValkeyError):
            return self.client.ping()
