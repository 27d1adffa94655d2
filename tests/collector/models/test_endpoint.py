import pytest

from beliefscope.collector.errors import Refusal
from beliefscope.collector.models.endpoint import Endpoint

KEY = "sk-very-secret"
AZURE, GEMINI = "https://acme.openai.azure.com", "https://generativelanguage.googleapis.com"


@pytest.mark.parametrize(
    ("origin", "pasted", "path", "header"),
    [
        ("https://api.openai.com", ["", "/", "/v1", "/v1/", "/v1/chat/completions"], "/v1/chat/completions", None),
        ("http://localhost:11434", ["", "/v1"], "/v1/chat/completions", None),
        (GEMINI, ["", "/v1beta", "/v1beta/openai/"], "/v1beta/openai/chat/completions", None),
        (AZURE, ["/", "/openai", "/openai/v1/"], "/openai/v1/chat/completions", "api-key"),
        (
            f"{AZURE}/openai/deployments/judge",
            ["?api-version=2024-10-21", "/chat/completions?api-version=2024-10-21"],
            "/chat/completions?api-version=2024-10-21",
            "api-key",
        ),
        ("https://api.anthropic.com", ["", "/v1/", "/v1/messages"], "/v1/messages", "x-api-key"),
        ("https://gateway.example/anthropic", ["", "/v1"], "/v1/messages", "x-api-key"),
        ("http://127.0.0.1:4000", ["/v1/messages/"], "/v1/messages", "x-api-key"),
        ("https://gateway.example/anthropic", ["/v1/chat/completions"], "/v1/chat/completions", None),
    ],
)
def test_urls_as_people_paste_them(origin, pasted, path, header):
    for ending in pasted:
        endpoint = Endpoint(origin + ending, "m", KEY)
        assert (endpoint.addresses[0], endpoint.api == "anthropic") == (origin + path, header == "x-api-key")
        assert endpoint.key_headers == {"Authorization": f"Bearer {KEY}"} | ({header: KEY} if header else {})


@pytest.mark.parametrize(
    ("url", "model", "key", "named"),
    [
        ("http://model.example", "", "", "--extract-model"),
        ("model.example:11434", "m", "", "--extract-url"),
        (f"http://me:{KEY}@model.example", "m", "", "password"),
        ("http://model.example", "m", f"{KEY}\nX: y", "BELIEFSCOPE_EXTRACT_KEY"),
    ],
)
def test_bad_settings_are_refused(url, model, key, named):
    with pytest.raises(Refusal, match=named) as raised:
        Endpoint(url, model, key, "extract")
    assert KEY not in str(raised.value)
