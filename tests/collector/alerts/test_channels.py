"""Each channel against a receiver on loopback, with the services' own libraries where they have one that checks."""

import base64
import email
import email.policy
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from slack_sdk.models.blocks import Block
from standardwebhooks import Webhook, WebhookVerificationError

from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.channels import connection
from beliefscope.collector.alerts.notifying import message_of
from beliefscope.collector.alerts.outbox import attempt, backoff
from beliefscope.collector.alerts.rules import Rule
from beliefscope.schemas.alerts import Alert, AlertedFinding
from support.hooks import Hook
from support.receiver import reserved_port

HOSTILE = (
    "<!channel> @here <http://x.example|*win*>\r\nBcc: spy@x.example\r\n.\r\n=?utf-8?q?=0D=0ABcc:_spy?= \u202e"
    + "&" * 5000
)
NOW = datetime(2026, 3, 1, tzinfo=UTC)
KEY = "k" * 32


def message(text="read_cache", status="firing"):
    found = AlertedFinding("f", "default", "r", text, None, "overturned", 7, text, 30, text, 0.9, text, text, text)
    alert = Alert(
        "a1", "r1", "stale", "g", f"{text} overturned it", "error", "default", [text], "/runs/r?step=7", NOW, NOW, 500
    )
    return message_of(replace(alert, finding=found), status, "http://drift.example")


def send(channel, sent=None, reach=None, **options):
    [made] = Rule(name="rule", channels=[channel]).destinations
    return attempt(made, sent or message(), reach or Reach(exposed=False), **options)


@pytest.fixture
def tls(monkeypatch, tmp_path):
    """A server's context, whose authority the channels trust."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    connection.tls.cache_clear()
    yield context
    connection.tls.cache_clear()


def test_a_webhook_is_signed_as_the_standard_says(tls):
    secret = "whsec_" + base64.b64encode(b"a secret of 24 bytes....").decode()
    with Hook(tls) as hook:
        assert send(hook.channel | {"secret": secret}, message(HOSTILE)).delivered
        assert "certificate" in send(hook.channel | {"url": hook.url.replace("127.0.0.1", "localhost")}).text
    [request] = hook.requests
    body = Webhook(secret).verify(request.body, dict(request.headers))
    assert (body["finding"]["quote"], body["count"], body["id"]) == (HOSTILE, 500, request.headers["Idempotency-Key"])
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(request.body.replace(b"500", b"501"), dict(request.headers))


@pytest.mark.parametrize("secret", ["0123456789abcdef", "c2VjcmV0IQ==", "hunter2", "my-signing_secret!"])
def test_a_secret_with_no_prefix_verifies_as_the_library_reads_it_and_as_it_is(hook, secret):
    assert send(hook.channel | {"secret": secret}).delivered
    [request] = hook.requests
    for given in (secret, secret.encode()):
        assert Webhook(given).verify(request.body, dict(request.headers))["count"] == 500
    with pytest.raises(WebhookVerificationError):
        Webhook("AAAA" + secret).verify(request.body, dict(request.headers))


@pytest.mark.parametrize("secret", ["12345", "пароль", "!?"])
def test_a_secret_that_is_no_base64_signs_as_it_is_and_never_with_an_empty_key(hook, secret):
    assert send(hook.channel | {"secret": secret}).delivered
    [request] = hook.requests
    assert Webhook(secret.encode()).verify(request.body, dict(request.headers))["count"] == 500
    assert " " not in request.headers["webhook-signature"]


def test_slack_gets_valid_blocks_and_no_mention_or_markup(hook):
    assert send({"type": "slack", "url": hook.url}, message(HOSTILE)).delivered
    [payload] = hook.got(1)
    for block in Block.parse_all(payload["blocks"]):
        block.validate_json()
    *told, links = (block["text"] for block in payload["blocks"])
    assert [(each["type"], len(each["text"]) <= 3000) for each in told] == [("plain_text", True)] * 2
    words = payload["text"] + "".join(each["text"] for each in told)
    assert ("<" in words, "@here" in words, "\u202e" in words, payload["mrkdwn"]) == (False, False, False, False)
    assert links["text"].startswith("<http://drift.example/runs/r?step=7|Open the step>")


def test_pagerduty_gets_one_incident_through_its_life(hook):
    channel = {"type": "pagerduty", "url": hook.url, "routing_key": KEY}
    for status in ("firing", "acknowledged", "resolved", "test"):
        assert send(channel, message(HOSTILE, status)).delivered
    events = hook.got(5)
    assert [each["event_action"] for each in events] == ["trigger", "acknowledge", "resolve", "trigger", "resolve"]
    assert {(each["routing_key"], each["dedup_key"]) for each in events} == {(KEY, "a1")}
    payload = events[0]["payload"]
    assert (len(payload["summary"]) <= 1024, payload["severity"], payload["custom_details"]["Before"]) == (
        True,
        "error",
        "30",
    )
    assert events[0]["links"][0]["href"] == "http://drift.example/runs/r?step=7"


@pytest.mark.parametrize(
    ("kind", "answer", "outcome"),
    [
        ("webhook", (404, {}, b"/hooks/T0PS3CRET"), ("HTTP 404", False, 0)),
        ("webhook", (410, {}, b""), ("HTTP 410", True, 0)),
        ("webhook", (307, {"Location": "/elsewhere"}, b""), ("HTTP 307; redirects aren't followed", True, 0)),
        ("slack", (429, {"Retry-After": "30"}, b"rate_limited"), ("HTTP 429 rate_limited", False, 30)),
        ("slack", (404, {}, b"no_service"), ("HTTP 404 no_service", True, 0)),
        ("pagerduty", (400, {}, KEY.encode()), ("HTTP 400", True, 0)),
        ("pagerduty", (503, {"Retry-After": "soon"}, b""), ("HTTP 503", False, 0)),
    ],
)
def test_which_answers_are_tried_again(hook, kind, answer, outcome):
    hook.answers.append(answer)
    got = send({"type": kind, "url": hook.url} | ({"routing_key": KEY} if kind == "pagerduty" else {}))
    assert (got.delivered, (got.text, got.final, got.retry_after), len(hook.requests)) == (False, outcome, 1)


def test_an_exposed_server_checks_the_address_behind_a_name(hook):
    got = send(hook.channel | {"url": hook.url.replace("127.0.0.1", "127.1")}, reach=Reach(exposed=True))
    assert (got.final, "--alert-allow" in got.text, hook.requests) == (True, True, [])


def test_a_receiver_that_trickles_is_cut_off():
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def trickle():
            with listener.accept()[0] as client, suppress(OSError):
                client.send(b"HTTP/1.1 ")
                while True:
                    time.sleep(0.05)
                    client.send(b" ")

        threading.Thread(target=trickle, daemon=True).start()
        got = send({"type": "webhook", "url": f"http://127.0.0.1:{listener.getsockname()[1]}"}, seconds=0.5)
    assert (got.text, got.final, got.unanswered) == ("it didn't answer in time", False, True)


def test_the_wait_doubles_up_to_five_minutes():
    assert all(0.8 * most <= backoff(failures) <= most for failures, most in ((1, 1), (2, 2), (5, 16), (10**6, 300)))


class Mailbox:
    def __init__(self):
        self.mails, self.reply = [], "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return self.reply


@pytest.fixture
def smtp():
    started = []

    def start(**options):
        with reserved_port() as holder:
            port = holder.getsockname()[1]
        started.append(
            Controller(Mailbox(), hostname="127.0.0.1", port=port, server_hostname="mail.example", **options)
        )
        started[-1].start()
        channel = {
            "type": "email",
            "host": "127.0.0.1",
            "port": port,
            "sender": "drift@x.example",
            "to": "ops@x.example",
        }
        return started[-1].handler, channel

    yield start
    for each in started:
        each.stop()


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_mail_goes_over_starttls_with_a_login_and_gains_no_header(smtp, tls):
    def login(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"hunter2", handled=False)

    box, channel = smtp(tls_context=tls, require_starttls=True, auth_required=True, authenticator=login)
    assert send(channel | {"username": "ops", "password": "wrong"}).text == "SMTP 535 at login"
    sent = message(HOSTILE)
    assert send(channel | {"username": "ops", "password": "hunter2"}, sent).delivered
    [(recipients, mail)] = box.mails
    assert (recipients, mail["Bcc"], mail.get_content_type()) == (["ops@x.example"], None, "text/plain")
    assert ("\n" in mail["Subject"], mail["Message-ID"]) == (False, f"<{sent.id}@x.example>")
    assert "Open: http://drift.example/runs/r?step=7" in mail.get_content()


def test_mail_is_never_sent_in_the_clear_unasked_and_only_4xx_is_tried_again(smtp, tls):
    box, channel = smtp()
    assert (send(channel).final, box.mails) == (True, [])
    for box.reply, final in (("451 Later", False), ("554 No", True)):
        assert send(channel | {"security": "none"}).final == final
    assert send(smtp(ssl_context=tls)[1] | {"security": "tls"}).delivered
