"""Every name here leads to a stand-in on loopback."""

import logging
import os
import select
import socket
import ssl
import threading
import time
from base64 import b64encode
from email.utils import formatdate
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest
import trustme
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from beliefscope.collector.models import connection
from beliefscope.collector.models.errors import Outage
from support.model_server import COST, ModelServer, client_at, error
from support.receiver import reserved_port

QUESTION = [{"role": "user", "content": "The shop is open. Answer in JSON."}]


class Tunnel(BaseRequestHandler):
    def handle(self):
        head = self.request.recv(65_536)
        self.server.seen.append(head.decode())
        method, target = head.decode().split()[:2]
        port = urlsplit(f"//{target}" if method == "CONNECT" else target).port
        with socket.create_connection(("127.0.0.1", port)) as onward:
            if method == "CONNECT":
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                onward.sendall(head)
            other = {self.request: onward, onward: self.request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65_536):
                other[ready].sendall(data)


@pytest.fixture
def proxy(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith("SSL_CERT"):
            monkeypatch.delenv(name)
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **named: look_up("127.0.0.1", *rest, **named))
    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.seen, server.daemon_threads = [], True
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://me:pass@127.0.0.1:{server.server_address[1]}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_proxy_is_used_except_for_loopback_and_no_proxy(stand_in, proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "inside.test")
    for host in ("127.0.0.1", "localhost", "model.inside.test", "model.test"):
        assert client_at(f"http://{host}:{stand_in.port}/v1")[0].ask(QUESTION).text == "{}"
    [head] = proxy.seen
    assert head.startswith("POST http://model.test:") and b64encode(b"me:pass").decode() in head
    monkeypatch.setenv("HTTP_PROXY", "gopher://me:pass@127.0.0.1")
    with pytest.raises(Outage, match="names no HTTP proxy"):
        client_at(f"http://model.test:{stand_in.port}/v1")[0].ask(QUESTION)


def test_a_private_authority_behind_a_proxy(proxy, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("model.test").configure_cert(tls)
    authority.cert_pem.write_to_path(bundle := tmp_path / "ca.pem")
    with ModelServer(tls=tls) as model:
        url = f"https://model.test:{model.port}/v1"
        client, budget = client_at(url)
        with pytest.raises(Outage, match="SSL_CERT_FILE"):
            client.ask(QUESTION)
        assert budget.spent() == 0
        for variable, route in [("SSL_CERT_FILE", ""), ("REQUESTS_CA_BUNDLE", "/messages")]:
            with monkeypatch.context() as patch:
                patch.setenv(variable, str(bundle))
                assert client_at(url + route)[0].ask(QUESTION).text == "{}"
    assert [head.split()[0] for head in proxy.seen] == ["CONNECT"] * 3


def test_the_providers_own_variables_are_not_used_and_nothing_is_logged(stand_in, monkeypatch, caplog):
    for provider in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "PROFILE"):
            monkeypatch.setenv(f"{provider}_{name}", "ambient")
        monkeypatch.setenv(f"{provider}_BASE_URL", f"{stand_in.url}/ambient")
        monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: ambient")
    caplog.set_level(logging.DEBUG)
    for url in (stand_in.url, stand_in.anthropic_url):
        client_at(url)[0].ask(QUESTION)
    assert ([each["key"] for each in stand_in.requests], "ambient" in str(stand_in.requests)) == ([None, None], False)
    assert "shop is open" not in caplog.text


def test_its_requests_are_not_traced_where_openai_is(stand_in):
    import openai

    spans, provider, instrumentor = InMemorySpanExporter(), TracerProvider(), OpenAIInstrumentor()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    instrumentor.instrument(tracer_provider=provider)
    try:
        client_at(stand_in.url)[0].ask(QUESTION)
        assert not spans.get_finished_spans()
        with openai.OpenAI(base_url=stand_in.url, api_key="k") as agents_own:
            agents_own.chat.completions.create(model="m", messages=QUESTION)
        assert len(spans.get_finished_spans()) == 1
    finally:
        instrumentor.uninstrument()


def test_retry_after_is_passed_on_and_the_library_does_not_retry(stand_in):
    client, _ = client_at(stand_in.url)
    for header, wait in [("90", 90), (formatdate(time.time() + 90, usegmt=True), 90), ("nan", 0), ("-4", 0), ("x", 0)]:
        stand_in.before = lambda _, header=header: error(429, "", {"Retry-After": header})
        with pytest.raises(Outage) as raised:
            client.ask(QUESTION)
        assert raised.value.wait == pytest.approx(wait, rel=0.3)
    assert len(stand_in.requests) == 5


@pytest.mark.parametrize("route", ["", "/messages"])
def test_a_request_that_was_never_sent_is_free_and_one_that_timed_out_is_not(stand_in, monkeypatch, route):
    with reserved_port() as holder:
        client, budget = client_at(f"http://127.0.0.1:{holder.getsockname()[1]}/v1{route}")
        with pytest.raises(Outage, match="can't be reached"):
            client.ask(QUESTION)
    assert budget.spent() == 0
    monkeypatch.setattr(connection, "TIME_LIMIT", 0.1)
    stand_in.before = lambda _: threading.Event().wait(3)
    client, budget = client_at(stand_in.url + route)
    with pytest.raises(Outage, match="didn't answer within"):
        client.ask(QUESTION)
    assert budget.spent() > COST


def test_an_answer_that_trickles_meets_the_time_limit_too(monkeypatch):
    class Trickle(BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            for _ in range(500):
                time.sleep(0.01)
                self.request.sendall(b" ")

    monkeypatch.setattr(connection, "TIME_LIMIT", 0.2)
    with ThreadingTCPServer(("127.0.0.1", 0), Trickle) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(Outage, match="didn't answer within"):
            client_at(f"http://127.0.0.1:{server.server_address[1]}/v1")[0].ask(QUESTION)
