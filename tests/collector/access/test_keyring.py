"""Two of these on one store stand for two processes."""

import asyncio
import time

import httpx
import pytest
from starlette.responses import Response
from starlette.routing import Route, Router

from beliefscope.collector.access import keyring, sessions
from beliefscope.collector.access.authentication import AccessSettings, Authentication
from beliefscope.collector.access.rights import WRITE
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.api.gate import Gate
from beliefscope.collector.errors import StoreUnavailable
from support.keyed import SECRET
from support.server import eventually

UNKNOWN = f"bsk_{0:012}_{0:064}"


@pytest.fixture
def here(store):
    authentication = Authentication(store, AccessSettings(SECRET))
    authentication.keyring.start()
    yield authentication
    authentication.keyring.stop()


@pytest.fixture
def elsewhere(store):
    return Authentication(store, AccessSettings(SECRET)).keyring


def test_stored_keys_turn_authentication_on_even_once_revoked(store, elsewhere):
    elsewhere.revoke(elsewhere.issue("", "read", "one", []).key)
    assert Authentication(store, AccessSettings()).is_on
    assert not Authentication(store, AccessSettings(waived=True)).is_on


def test_only_a_digest_is_stored_and_only_the_whole_key_opens(store, here):
    issued = here.keyring.issue("", "read", "one", [])
    assert issued.secret.rpartition("_")[2] not in str(store.sql.rows("SELECT * FROM api_keys"))
    assert asyncio.run(here.key_of(issued.secret)) == issued.key
    for wrong in (issued.secret[:-64] + "0" * 64, issued.key.id, keyring.digest_of(issued.secret), "é\ud800"):
        with pytest.raises(Denied, match="no such API key"):
            asyncio.run(here.key_of(wrong))


def test_a_key_from_another_process_works_at_once_and_its_revocation_follows(here, elsewhere):
    by_http, by_grpc = (elsewhere.issue("", "ingest", "one", ["a", "b"]) for _ in range(2))
    assert here.grpc_sender({"authorization": f"Bearer {by_grpc.secret}"}).project == "one"
    assert asyncio.run(here.key_of(by_http.secret)) == by_http.key
    elsewhere.revoke(by_http.key)
    eventually(lambda: here.keyring.get(by_http.key.id).revoked_at, seconds=20)
    with pytest.raises(Denied, match="revoked"):
        asyncio.run(here.key_of(by_http.secret))


def test_unknown_keys_share_their_questions_to_the_store(store, here, monkeypatch):
    asked, rows = [], store.sql.rows
    monkeypatch.setattr(store.sql, "rows", lambda query: asked.append(query) or rows(query))

    async def many():
        return await asyncio.gather(*(here.key_of(f"bsk_{n:012}_{0:064}") for n in range(500)), return_exceptions=True)

    assert {error.status for error in asyncio.run(many())} == {401}
    assert 1 <= len(asked) < 10


def test_with_the_store_away_known_keys_work_and_unknown_ones_are_told_to_retry(store, here, monkeypatch):
    def away(*_):
        raise StoreUnavailable("it doesn't answer")

    known, router = here.keyring.issue("", "ingest", "one", []), Router([Route("/v1/traces", Response())])
    gate = Gate(router, here, router.routes, {"* /v1/traces": WRITE})
    monkeypatch.setattr(store.sql, "rows", away)

    async def answer(secret):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(gate), base_url="http://localhost") as client:
            answered = await client.post("/v1/traces", headers={"Authorization": f"Bearer {secret}"})
            return answered.status_code, answered.headers.get("retry-after")

    answers = [asyncio.run(answer(secret)) for secret in (known.secret, UNKNOWN, "junk")]
    assert answers == [(200, None), (503, "2"), (401, None)]
    with pytest.raises(StoreUnavailable):
        here.grpc_sender({"authorization": f"Bearer {UNKNOWN}"})


def test_a_session_expires_and_one_key_cannot_crowd_out_anothers(monkeypatch):
    kept = sessions.Sessions()
    own, others = kept.begin("one"), [kept.begin("other") for _ in range(1001)]
    assert [kept.key_id(token) for token in (own, others[0], others[1])] == ["one", None, "other"]
    later = time.time() + sessions.LIFETIME
    monkeypatch.setattr(time, "time", lambda: later)
    assert kept.key_id(own) is None
