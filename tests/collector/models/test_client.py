"""The errors have the providers' own wording."""

import json

import pytest

from beliefscope.collector.models.client import PROBE
from beliefscope.collector.models.errors import Outage, OverBudget, Overflow, Rejected
from support.model_server import COST, client_at, completion, error, message, text_of

KEY, TEXT = "sk-very-secret", "The shop is open."
SCHEMA = {"type": "object", "properties": {"all": {"type": "array", "items": {"type": "string"}, "maxItems": 8}}}


def question(text=TEXT):
    return [{"role": "system", "content": "Answer in JSON."}, {"role": "user", "content": text}]


def format_of(request):
    return request.get("response_format", {}).get("type")


def rooms(stand_in):
    return [each["max_tokens"] for each in stand_in.requests]


def test_a_request_to_each_api(stand_in):
    for url in (stand_in.url, stand_in.anthropic_url):
        client, budget = client_at(url, KEY)
        assert (client.ask(question(), SCHEMA), budget.spent()) == (("{}", 600, 100), COST)
    openai, anthropic = stand_in.requests
    assert (openai["path"], openai["key"], openai["messages"]) == ("/v1/chat/completions", f"Bearer {KEY}", question())
    assert (openai["response_format"]["json_schema"]["schema"], openai["temperature"]) == (SCHEMA, 0)
    assert (anthropic["path"], anthropic["headers"]["x-api-key"]) == ("/v1/messages", KEY)
    assert (anthropic["system"], anthropic["messages"]) == ("Answer in JSON.", question()[1:])
    assert "maxItems" not in anthropic["output_config"]["format"]["schema"]["properties"]["all"]


@pytest.mark.parametrize(("takes", "status"), [("json_object", 400), (None, 422), (None, 500)])
def test_a_server_without_schemas_or_v1_is_found_out_once(stand_in, takes, status):
    def before(request):
        if request["path"] != "/chat/completions":
            return 404, {}, "Not Found"
        return format_of(request) != takes and error(status, "bad response_format")

    stand_in.before = before
    client, budget = client_at(stand_in.url.removesuffix("/v1"))
    client.ask(question(), SCHEMA)
    stand_in.requests.clear()
    client.ask(question(), SCHEMA)
    assert ([format_of(each) for each in stand_in.requests], budget.spent()) == ([takes], 2 * COST)


def test_a_model_that_takes_neither_max_tokens_nor_a_temperature(stand_in):
    faults = {
        "max_tokens": "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
    }
    stand_in.before = lambda request: next((error(400, faults[name]) for name in faults if name in request), None)
    client_at(stand_in.url)[0].ask(question(), SCHEMA)
    assert (format_of(stand_in.requests[-1]), stand_in.requests[-1]["max_completion_tokens"]) == ("json_schema", 4096)


@pytest.mark.parametrize("url", ["url", "anthropic_url"])
def test_outages_are_named_cost_nothing_and_give_nothing_up(stand_in, url):
    client, budget = client_at(getattr(stand_in, url), KEY)
    for status, words, advice in [
        (429, "Rate limit reached for gpt-4o on tokens per min (TPM): Limit 30000, Used 29500", "fewer requests"),
        (429, "This request would exceed the rate limit of 30,000 input tokens per minute.", "fewer requests"),
        (429, "You exceeded your current quota (insufficient_quota)", "no credit"),
        (529, "Overloaded", "overloaded"),
        (500, "The server had an error", "HTTP 500"),
        (400, "Your credit balance is too low to access the Anthropic API.", "no credit"),
        (400, "API key not valid. Please pass a valid API key.", "BELIEFSCOPE_JUDGE_KEY"),
        (400, "Invalid model name passed in model=stand-in", "check --judge-model"),
        (400, "Ihr Konto ist gesperrt.", "check the account"),
        (401, "Incorrect API key provided", "BELIEFSCOPE_JUDGE_KEY"),
        (404, "Not Found", "end the URL in " + ("/v1/messages" if url == "url" else "/chat/completions")),
        (307, "", "redirects aren't followed"),
    ]:
        reply = error(status, f"{words} {KEY} {TEXT}", {"Location": "/other"})
        stand_in.before = lambda _, reply=reply: reply
        for _ in range(5):
            with pytest.raises(Outage, match=advice) as raised:
                client.ask(question(), SCHEMA)
        assert KEY not in str(raised.value) and TEXT not in str(raised.value)
        assert raised.value.is_passing == (advice in ("fewer requests", "overloaded", "HTTP 500"))
    assert (budget.spent(), "/other" in {each["path"] for each in stand_in.requests}) == (0, False)
    stand_in.before = lambda _: None
    assert client.ask(question(), SCHEMA).text == "{}"
    assert "json_schema" in json.dumps(stand_in.requests[-1])


@pytest.mark.parametrize("failures", range(1, 8))
def test_an_account_error_that_passes_midway_costs_neither_the_request_nor_the_schema(stand_in, failures):
    stand_in.before = lambda _: len(stand_in.requests) <= failures and error(400, "Ihr Konto ist gesperrt.")
    client, _ = client_at(stand_in.url)
    for _ in range(3):
        try:
            client.ask(question(), SCHEMA)
        except Outage:
            assert len(stand_in.requests) <= failures
    assert format_of(stand_in.requests[-1]) == "json_schema"


@pytest.mark.parametrize(("status", "outages"), [(400, 0), (500, 3)])
def test_a_request_is_given_up_only_when_others_are_answered(stand_in, status, outages):
    stand_in.before = lambda request: text_of(request) != PROBE and error(status, "Nope.")
    client, _ = client_at(stand_in.url)
    for _ in range(outages):
        with pytest.raises(Outage):
            client.ask(question(), SCHEMA)
    with pytest.raises(Rejected, match=f"for this one it answered HTTP {status}$"):
        client.ask(question(), SCHEMA)


@pytest.mark.parametrize("reply", [error(504, "Gateway Timeout"), (200, {}, "<html>")])
def test_a_long_outage_spends_no_more_than_its_first_requests(stand_in, reply):
    (client, budget), spent = client_at(stand_in.url), []
    stand_in.before = lambda _: reply
    for number in range(8):
        with pytest.raises(Outage):
            client.ask([{"role": "user", "content": f"run {number}"}])
        spent.append(budget.spent())
    assert spent[0] * 4 == spent[3] == spent[-1] > 0
    stand_in.before = lambda _: None
    assert [client.ask(question()).text for _ in range(2)] == ["{}", "{}"]
    assert [text_of(each) == PROBE for each in stand_in.requests[-3:]] == [True, False, False]


def test_a_text_that_is_erased_meanwhile_is_not_sent_again(stand_in):
    def check():
        if stand_in.requests:
            raise LookupError

    client, budget = client_at(stand_in.url)
    stand_in.before = lambda _: completion("", "length")
    with pytest.raises(LookupError):
        client.ask(question(), check=check)
    assert (len(stand_in.requests), budget.spent()) == (1, COST)


def test_refusals_and_overflows(stand_in):
    refusals = [
        completion(None, refusal="I can't help with that."),
        completion("", "content_filter"),
        message("", "refusal"),
        error(400, "The response was filtered due to the prompt triggering Azure OpenAI's content management policy."),
    ]
    overflows = [
        error(400, "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545."),
        error(400, "Your input exceeds the context window of this model.", code="context_length_exceeded"),
        error(400, "prompt is too long: 208310 tokens > 200000 maximum"),
        error(400, "input length and `max_tokens` exceed context limit: 199959 + 4096 > 200000"),
        error(400, "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."),
        error(400, "the request exceeds the available context size, try increasing it"),
        error(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 34307."),
        error(429, "This request would exceed the rate limit for your organization of 10,000 input tokens per minute."),
        (413, {}, "Request Entity Too Large"),
        message("", "model_context_window_exceeded"),
        completion("{}", tokens=(2050, 2)),  # Ollama has cut the prompt
        completion("{}", tokens=(5000, 2)),
    ]
    openai, anthropic = client_at(stand_in.url)[0], client_at(stand_in.anthropic_url)[0]
    long = question(f"{TEXT} " * 2000)
    for reply in refusals + overflows:
        stand_in.before = lambda _, reply=reply: reply
        with pytest.raises(Rejected, match=None if reply in overflows else "declined") as raised:
            (anthropic if "stop_reason" in reply[2] else openai).ask(long)
        assert isinstance(raised.value, Overflow) == (reply in overflows), reply
    stand_in.before = lambda _: completion("{}", tokens=(10_240, 2))
    assert openai.ask(long).text == "{}"


@pytest.mark.parametrize(
    ("url", "cut_off"),
    [
        ("url", completion("", "length")),
        ("url", completion('{"all": ["a', "length")),
        ("url", completion("<think>" + "Hm. " * 3000, "length")),
        ("url", error(400, "Could not finish the message because max_tokens or model output limit was reached.")),
        ("anthropic_url", message("", "max_tokens")),
    ],
)
def test_a_model_that_runs_out_of_room_gets_more_from_then_on(stand_in, url, cut_off):
    stand_in.before = lambda request: request["max_tokens"] < 10_000 and cut_off
    client, _ = client_at(getattr(stand_in, url))
    assert [client.ask(question(), max_output=1024).text for _ in range(2)] == ["{}", "{}"]
    assert rooms(stand_in) == [1024, 4096, 16_384, 16_384]


def test_a_model_that_never_ends(stand_in):
    client, _ = client_at(stand_in.url)
    stand_in.before = lambda request: completion("the " * request["max_tokens"], "length")
    assert client.ask(question(), max_output=1024).text.startswith("the the")
    assert rooms(stand_in) == [1024, 4096]
    stand_in.before = lambda _: completion("", "length")
    with pytest.raises(Outage, match="32,768 tokens on reasoning") as raised:
        client.ask(question(), max_output=1024)
    assert (rooms(stand_in)[2], raised.value.wait) == (1024, 3600)


@pytest.mark.parametrize(
    ("words", "next_room"),
    [
        ("max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens", 4096),
        ("max_tokens is too large: 8192. This model supports at most 4096 completion tokens", 4096),
        ("'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum context length is", 8192),
    ],
)
def test_room_that_the_model_or_its_context_lacks_is_not_asked_for(stand_in, words, next_room):
    stand_in.before = lambda request: request["max_tokens"] > 4096 and error(400, words)
    client, _ = client_at(stand_in.url)
    assert [client.ask(question(), max_output=8192).text for _ in range(2)] == ["{}", "{}"]
    assert rooms(stand_in)[:3] == [8192, 4096, next_room]


@pytest.mark.parametrize("reports_usage", [True, False])
def test_the_cap_holds_against_the_dearest_answers(stand_in, reports_usage):
    billed = []

    def dearest(request):
        billed.append((sum(len(each["content"].encode()) for each in request["messages"]), request["max_tokens"]))
        return completion("{}", tokens=reports_usage and billed[-1])

    stand_in.before = dearest
    client, _ = client_at(stand_in.url, cap=20_000)
    with pytest.raises(OverBudget):
        for _ in range(50):
            client.ask(question("語" * 500), max_output=1024)
    assert 15_000 < sum(map(sum, billed)) <= 20_000


def test_no_request_waits_for_a_day_that_could_not_hold_it(stand_in):
    client, _ = client_at(stand_in.url, cap=4000)
    with pytest.raises(Overflow, match="whole cap of 4,000"):
        client.ask(question(TEXT * 300))
    assert (client.ask(question(), max_output=8192).text, len(stand_in.requests)) == ("{}", 1)
    with pytest.raises(OverBudget):  # a cap that holds no request gives none up
        client_at(stand_in.url, cap=100)[0].ask(question())
