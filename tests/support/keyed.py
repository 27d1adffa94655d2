"""A server with authentication on, and those who hold its keys."""

import re
import uuid
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest

from beliefscope import sdk as bs
from support.server import Server, eventually
from support.transcripts import request_of

SECRET = "the-admin-secret-of-these-tests-0123456789"

_ROOT = pytest.StashKey()


class Holder:
    """Of a key."""

    def __init__(self, server, secret, key_id=None):
        self.server, self.secret, self.id = server, secret, key_id

    def ask(self, method, path, json=None, **query):
        path = path if path.startswith("/") else f"/api/v1/{path}"
        headers = {"Authorization": f"Bearer {self.secret}"} if self.secret else {}
        return self.server.http.request(method, path, json=json, params=query or None, headers=headers)

    def get(self, path, **query):
        return self.does("GET", path, **query)

    def does(self, *request, **query):
        answer = self.ask(*request, **query)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def issue(self, role, **more):
        issued = self.does("POST", "keys", {"role": role, **more})
        return Holder(self.server, issued["secret"], issued["key"]["id"])

    def post(self, spans, path="/v1/traces", **query):
        headers = {"Content-Type": "application/x-protobuf", "Authorization": f"Bearer {self.secret}"}
        return self.server.http.post(path, content=request_of(spans).SerializeToString(), headers=headers, params=query)

    def runs_agents(self):
        bs.configure(endpoint=self.server.url, api_key=self.secret, disabled=False)

    def analyzed(self, count):
        def listed():
            runs = self.get("runs")["runs"]
            return len(runs) == count and all(run["score"] is not None for run in runs) and runs

        assert bs.flush()
        return eventually(listed)

    @contextmanager
    def signed_in(self):
        """A client that has only the session's cookie."""
        with httpx.Client(base_url=self.server.url, timeout=60, trust_env=False, verify=False) as client:
            assert client.post("/login", data={"key": self.secret}).status_code == 303
            yield client


def shared_root(config, tmp_path_factory):
    """The admin of all projects, on one server for the whole session."""
    if _ROOT not in config.stash:
        resources = ExitStack()
        config.add_cleanup(resources.close)
        config.stash[_ROOT] = resources.enter_context(_keyed_server(tmp_path_factory.mktemp("keyed")))
    return config.stash[_ROOT]


@contextmanager
def _keyed_server(folder):
    (file := folder / "secret").write_text(f"{SECRET}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BELIEFSCOPE_ADMIN_KEY_FILE", str(file))
        server = Server("serve", "--data", folder / "data", "--grpc-port", 0)
    server.grpc = re.search(r"gRPC at ([\d.:]+)", server.output)[1]
    with server:
        yield Holder(server, SECRET)
    assert "Traceback" not in server.output and SECRET not in server.output


def new_project(root):
    """With a key of each role."""
    name = f"team-{uuid.uuid4().hex[:8]}"
    return SimpleNamespace(name=name, **{role: root.issue(role, project=name) for role in ("ingest", "read", "admin")})
