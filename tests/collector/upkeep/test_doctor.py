import re
import socket
import time
from types import SimpleNamespace

import pytest

from beliefscope.collector.cli import agents_view, doctor, main
from support import keyed
from support.server import ROOT, Server, python


@pytest.fixture
def examine(capsys):
    def examine(endpoint):
        code, said = main(["doctor", "--endpoint", endpoint]), capsys.readouterr().out
        statuses = {
            name.strip(): status for status, name in re.findall(r"(?m)^(ok|skipped|warning|failed) +(.{12})", said)
        }
        assert code == ("failed" in statuses.values())
        assert not re.search(r"(?m)^(warning|failed).*\n(?! +\S)", said), "it gives no advice"
        return statuses, said

    return examine


@pytest.fixture
def nobody():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.store
def test_it_looks_as_far_as_its_keys_let_it(root, examine, monkeypatch):
    team, url = keyed.new_project(root), root.server.url
    assert examine(url)[0]["endpoint"] == "failed"
    monkeypatch.setenv("BELIEFSCOPE_API_KEY", team.read.secret)
    assert examine(url)[0]["endpoint"] == "failed"
    monkeypatch.setenv("BELIEFSCOPE_API_KEY", team.ingest.secret)
    assert examine(url)[0]["store"] == "skipped"
    monkeypatch.setenv("BELIEFSCOPE_ADMIN_KEY", root.secret)
    statuses, said = examine(url)
    assert root.secret not in said and team.ingest.secret not in said
    assert {statuses[name] for name in ("install", "settings", "spool", "endpoint", "clock", "store")} == {"ok"}
    assert {"server", "disk", "parts", "store clock", "backlog"} <= set(statuses)
    assert f"ingest in the project '{team.name}'" in said
    monkeypatch.setenv("BELIEFSCOPE_PROJECT", "another")
    assert examine(url)[0]["key"] == "failed"


def test_it_notices_a_wrong_clock(root, examine, monkeypatch):
    monkeypatch.setattr(agents_view, "time", SimpleNamespace(time=lambda: time.time() + 3600))
    statuses, said = examine(root.server.url)
    assert statuses["clock"] == "failed"
    assert re.search(r"clock is 3,\d\d\d s behind this machine's", said)


def test_it_says_when_nothing_answers_and_what_waits_meanwhile(nobody, examine, monkeypatch, tmp_path):
    monkeypatch.setenv("BELIEFSCOPE_SPOOL_DIR", str(tmp_path))
    assert examine(nobody)[0] == {"install": "ok", "settings": "ok", "spool": "ok", "endpoint": "failed"}
    assert list(tmp_path.iterdir()) == []
    python(ROOT / "examples" / "refund_agent.py", nobody)
    assert examine(nobody)[0]["spool"] == "warning" and "for another" not in examine(nobody)[1]
    monkeypatch.setenv("BELIEFSCOPE_API_KEY", "a-new-key")
    assert "for another endpoint, project or key" in examine(nobody)[1]


def test_it_names_a_wrong_port_or_scheme(examine, tmp_path):
    with Server("serve", "--data", tmp_path, "--grpc-port", "0") as server:
        said = examine("http://" + re.search(r"gRPC at ([\d.:]+)", server.output)[1])[1]
        assert "not that for gRPC" in said and "\\x" not in said
        assert "try http://" in examine(server.url.replace("http:", "https:"))[1]


@pytest.mark.parametrize(
    ("variable", "value", "check", "status"),
    [
        ("BELIEFSCOPE_CAPTURE_CONTENT", "maybe", "settings", "failed"),
        ("BELIEFSCOPE_API_KEY", "two words", "settings", "failed"),
        ("BELIEFSCOPE_DISABLED", "1", "settings", "warning"),
        ("BELIEFSCOPE_SPOOL_MB", "0", "spool", "warning"),
        ("BELIEFSCOPE_SPOOL_DIR", f"{__file__}/spool", "spool", "failed"),
    ],
)
def test_it_notices_a_bad_setting(variable, value, check, status, nobody, examine, monkeypatch):
    monkeypatch.setenv(variable, value)
    assert examine(nobody)[0][check] == status


def test_it_notices_packages_that_dont_fit(nobody, examine, monkeypatch):
    monkeypatch.setattr(doctor, "version", lambda name: "1.30.0" if name.endswith("api") else "1.45.0")
    assert examine(nobody)[0]["install"] == "failed"


def test_another_otlp_receiver_is_no_failure(received, examine):
    statuses, _ = examine(received.url)
    assert (statuses["endpoint"], statuses["server"]) == ("ok", "skipped")
