"""The real `beliefscope` command in a process of its own."""

import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from urllib.parse import quote

import httpx

from support.stores import on_the_server
from support.transcripts import request_of

ROOT = Path(__file__).resolve().parents[2]
COMMAND = (sys.executable, "-m", "beliefscope.collector")


def beliefscope(*arguments, env=None):
    command = [*COMMAND, *on_the_server(arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | (env or {}))


def python(program, endpoint, *arguments, **env):
    """Runs a script, given as a path or as source text."""
    source = [str(program)] if isinstance(program, Path) else ["-c", textwrap.dedent(program)]
    env = os.environ | ({"BELIEFSCOPE_ENDPOINT": endpoint} if endpoint else {}) | env
    done = subprocess.run([sys.executable, *source, *arguments], capture_output=True, text=True, timeout=120, env=env)
    assert done.returncode == 0, done.stderr
    return done


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


class Server:
    def __init__(self, *arguments, command=COMMAND, cwd=None):
        self.process = subprocess.Popen(
            [*command, *on_the_server(arguments), "--port", "0"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=cwd,
        )
        self.output = ""
        for line in self.process.stdout:
            self.output += line
            if found := re.search(r"(?:is at|^Open) (http://127\.0\.0\.1:\d+)", line):
                self.url = found[1]
                break
        else:
            raise AssertionError(f"the server didn't start:\n{self.output}")
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.http.close()
        self.process.terminate()
        self.output += self.process.communicate(timeout=60)[0]

    def get(self, path, **query):
        response = self.http.get(f"/api/v1{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def report(self, run_id, **query):
        return self.get(f"/runs/{quote(run_id, safe='')}/report", **query)

    def analyzed(self, count, **filters):
        def listed():
            runs = self.get("/runs", limit=1000, **filters)["runs"]
            return len(runs) == count and all(run["score"] is not None for run in runs) and runs

        return eventually(listed)

    def whole(self, count, **filters):
        """For runs that were cut across requests: the list keeps an earlier warning, with its gaps, for a while."""

        def listed():
            runs = self.analyzed(count, **filters)
            return not any(run["gap_count"] for run in runs) and runs

        return eventually(listed)

    def post(self, spans):
        headers = {"Content-Type": "application/x-protobuf"}
        return self.http.post("/v1/traces", content=request_of(spans).SerializeToString(), headers=headers)
