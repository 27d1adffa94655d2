"""Only the headers differ here. Every request goes to the test's own server."""

import pytest

from support.transcripts import hijacked, request_of, spans

REFUSED = [
    {"Host": "rebound.example"},
    {"Host": "localhost.rebound.example:4318"},
    {"Origin": "https://page.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "http://127.0.0.1:1", "Host": "localhost:4318"},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
]


@pytest.mark.parametrize("headers", REFUSED, ids=str)
def test_a_web_page_can_neither_read_nor_post(server, headers):
    record = hijacked()
    body = request_of(spans(record)).SerializeToString()
    posted = server.http.post("/v1/traces", content=body, headers={**headers, "Content-Type": "application/x-protobuf"})
    others = [server.http.get(path, headers=headers) for path in ("/api/v1/runs", "/", "/_dash-layout")]
    assert {response.status_code for response in [posted, *others]} == {403}
    assert server.http.get(f"/api/v1/runs/{record['id']}/report").status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "localhost:4318", "Origin": "http://localhost:4318"},
        {"Host": "[::1]:4318"},
        {"Host": "drift.example"},
        {"Origin": "https://drift.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=str,
)
def test_its_own_pages_allowed_names_and_followed_links_pass(server, headers):
    response = server.http.get("/healthz", headers=headers)
    assert (response.status_code, "access-control-allow-origin" in response.headers) == (200, False)
