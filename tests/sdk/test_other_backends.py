"""OTEL_* variables that are meant for another backend have no say in how Beliefscope is reached."""

import ssl

import pytest
import trustme

from beliefscope import sdk as bs
from beliefscope.collector.cli.agents_view import checks
from beliefscope.collector.cli.remote import client_for
from beliefscope.collector.errors import Refusal
from beliefscope.sdk._client import ApiError
from beliefscope.sdk._settings import resolve
from beliefscope.testing import ReplayError
from beliefscope.testing._recordings import Recordings
from support.receiver import Receiver, reserved_port
from support.tools import run

OTLP = "OTEL_EXPORTER_OTLP_"


@pytest.fixture
def ours(tmp_path):
    """A receiver with TLS, whose authority is in ours.pem."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ours.pem")
    receiver = Receiver(tls=context)
    yield receiver
    receiver.close()


@pytest.fixture
def theirs(monkeypatch, tmp_path):
    trustme.CA().cert_pem.write_to_path(pem := tmp_path / "theirs.pem")
    values = {"HEADERS": "authorization=Bearer%20theirs", "TIMEOUT": "30000", "INSECURE": "true", "COMPRESSION": "none"}
    values |= dict.fromkeys(("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"), str(pem))
    with reserved_port() as holder:
        for name, value in (values | {"ENDPOINT": f"http://localhost:{holder.getsockname()[1]}"}).items():
            monkeypatch.setenv(OTLP + name, value)
        yield


@pytest.mark.parametrize("trust", ["SSL_CERT_FILE", "BELIEFSCOPE_CERTIFICATE"])
def test_every_client_reaches_our_endpoint_without_them(ours, theirs, monkeypatch, tmp_path, trust):
    monkeypatch.setenv(trust, str(tmp_path / "ours.pem"))
    with pytest.raises(ReplayError, match="404"):
        Recordings(ours.url, None).load("run-1")
    with pytest.raises(ApiError, match="404"):
        client_for(ours.url, "done").healthy()
    assert {each.name: each.status for each in checks(ours.url)}["endpoint"] == "ok"
    bs.configure(endpoint=ours.url, disabled=False)

    @run()
    def _():
        with pytest.raises(bs.LedgerUnavailable, match="404"):
            bs.recall("kim")
        with pytest.raises(bs.GuardUnavailable):  # the receiver gives no verdict
            bs.tool(guard=True, guard_timeout=30, if_unreachable="stop")(lambda: None)()

    assert bs.flush()
    assert {"/v1/traces", "/api/v1/guard"} <= {path.partition("?")[0] for path, _ in ours.requests}
    assert {headers["authorization"] for _, headers in ours.requests} == {None}
    assert resolve({"endpoint": ours.url}).timeout == 10


def test_their_authority_cannot_vouch_for_our_endpoint(ours, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv(OTLP + "TRACES_CERTIFICATE", str(tmp_path / "ours.pem"))
    bs.configure(endpoint=ours.url, disabled=False)
    run()(lambda: None)
    assert not bs.flush() and ours.requests == []
    assert "CERTIFICATE_VERIFY_FAILED" in caplog.text


@pytest.mark.parametrize(("host", "expected"), [("127.0.0.1", (False, 10)), ("localhost", (True, 30000))])
def test_general_variables_go_with_the_general_endpoints_host(theirs, monkeypatch, host, expected):
    monkeypatch.setenv(OTLP + "TRACES_ENDPOINT", f"http://{host}:1/v1/traces")
    settings = resolve({})
    assert (bool(settings.headers), settings.timeout) == expected
    assert bool(settings.certificate) == bool(settings.headers)


def test_the_application_can_turn_its_own_tracing_off_alone(monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    assert resolve({}).disabled and not resolve({"disabled": False}).disabled


def test_a_command_names_a_certificate_that_cannot_be_read(ours, monkeypatch, tmp_path):
    monkeypatch.setenv("BELIEFSCOPE_CERTIFICATE", str(tmp_path / "none.pem"))
    with pytest.raises(Refusal, match=r"none\.pem can't be used"):
        client_for(ours.url, "done")
