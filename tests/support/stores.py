"""Where tests keep their data: embedded, behind the stand-in for a server, or on the server that a variable names."""

import hashlib
import os
import subprocess
import sys
import uuid
from pathlib import Path
from urllib.parse import quote, urlsplit

from support.clickhouse_http import PASSWORD, USER

SERVER = os.environ.get("BELIEFSCOPE_TEST_CLICKHOUSE_URL")
ITS_CLUSTER = os.environ.get("BELIEFSCOPE_TEST_CLICKHOUSE_CLUSTER") if SERVER else None
_SESSION = uuid.uuid4().hex

# Set while a test is about data folders themselves.
keeps_folders = False


def database_at(server, name=None):
    return urlsplit(server)._replace(path=f"/{name or f'test_{uuid.uuid4().hex}'}").geturl()


def on_the_server(arguments):
    """A command's arguments, with a database of the test server in the place of a data folder."""
    arguments = list(map(str, arguments))
    if not SERVER or keeps_folders or arguments[0] != "serve" or "--data" not in arguments:
        return arguments
    at = arguments.index("--data")
    name = "test_" + hashlib.sha256(f"{_SESSION}{arguments[at + 1]}".encode()).hexdigest()[:32]
    arguments[at : at + 2] = [
        "--clickhouse",
        database_at(SERVER, name),
        *["--cluster", ITS_CLUSTER] * bool(ITS_CLUSTER),
    ]
    return arguments


class Front:
    """The stand-in, in a process of its own. `engine` is a folder with another release of chDB."""

    def __init__(self, folder, engine=None):
        self.folder, self._port = folder, "0"
        self._env = os.environ | {"PYTHONPATH": str(engine)} if engine else None
        self.start()
        self.url = f"http://{USER}:{quote(PASSWORD)}@127.0.0.1:{self._port}"

    def start(self):
        command = [sys.executable, Path(__file__).with_name("clickhouse_http.py"), self.folder, self._port]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=self._env)
        self._port = self._process.stdout.readline().strip()

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def switch(self, url):
        """The file that takes this database down while it exists."""
        return self.folder / f"down-{urlsplit(url).path[1:]}"
