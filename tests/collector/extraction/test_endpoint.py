import threading
import time
from email.utils import formatdate

import pytest

from beliefscope.collector.errors import Refusal
from beliefscope.collector.extraction import transport
from beliefscope.collector.extraction.budget import Budget, OverBudget
from beliefscope.collector.extraction.endpoint import Endpoint, Outage, Rejected
from beliefscope.collector.extraction.passages import Passage
from beliefscope.collector.extraction.question import question
from beliefscope.collector.extraction.settings import ExtractionSettings
from support.extracting_model import COST, ExtractingModel, completion
from support.receiver import reserved_port

KEY = "sk-very-secret"
QUESTION = question([Passage("agent", "agent", "The shop is open.")], {})


class Ledger(dict):
    """The real one is tested with the server."""

    def spent(self, day):
        return sum(tokens for (on, _), tokens in self.items() if on == day)

    def spend(self, day, request_id, tokens, is_settled):
        self[day, request_id] = tokens


@pytest.fixture
def model():
    with ExtractingModel() as running:
        yield running


def endpoint_at(url, cap=10**6, clock=lambda: 0):
    budget = Budget(Ledger(), cap, clock)
    return Endpoint(ExtractionSettings(url, "stand-in", cap, key=KEY), budget), budget


def format_of(request):
    return request.get("response_format", {}).get("type")


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_request(model, ending):
    endpoint, budget = endpoint_at(model.url + ending)
    assert "The shop is open." in endpoint.ask(QUESTION)
    [sent] = model.requests
    assert (sent["path"], sent["key"], sent["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "stand-in")
    assert (format_of(sent), sent["temperature"], budget.spent()) == ("json_schema", 0, COST)


@pytest.mark.parametrize(("takes", "status"), [("json_object", 400), (None, 422), (None, 500)])
def test_a_server_without_schemas_is_found_out_once(model, takes, status):
    model.before = lambda request: format_of(request) != takes and (status, {}, {"error": "bad response_format"})
    endpoint, budget = endpoint_at(model.url)
    endpoint.ask(QUESTION)
    model.requests.clear()
    assert "The shop is open." in endpoint.ask(QUESTION)
    assert ([format_of(each) for each in model.requests], budget.spent()) == ([takes], 2 * COST)


def test_a_model_that_takes_neither_max_tokens_nor_a_temperature(model):
    faults = {"max_tokens": "Use 'max_completion_tokens' instead.", "temperature": "'temperature' can't be 0."}
    model.before = lambda request: next(((400, {}, faults[name]) for name in faults if name in request), None)
    endpoint_at(model.url)[0].ask(QUESTION)
    assert (format_of(model.requests[-1]), model.requests[-1]["max_completion_tokens"]) == ("json_schema", 4096)


def test_one_refused_step_does_not_cost_the_others_their_schema(model):
    model.before = lambda request: len(model.requests) <= 3 and (400, {}, "too long")
    endpoint, _ = endpoint_at(model.url)
    with pytest.raises(Rejected):
        endpoint.ask(QUESTION)
    endpoint.ask(QUESTION)
    assert format_of(model.requests[-1]) == "json_schema"


@pytest.mark.parametrize(("header", "wait"), [("90", 90), ("date", 90), ("soon", 0), ("nan", 0), ("-4", 0)])
def test_retry_after(model, header, wait):
    header = formatdate(time.time() + 90, usegmt=True) if header == "date" else header
    model.before = lambda _: (429, {"Retry-After": header}, {})
    endpoint, budget = endpoint_at(model.url)
    with pytest.raises(Outage) as raised:
        endpoint.ask(QUESTION)
    assert (raised.value.wait, budget.spent(), len(model.requests)) == (pytest.approx(wait, rel=0.3), 0, 1)


@pytest.mark.parametrize("status", [200, 307, 401, 404, 503])
def test_an_error_leads_nowhere_else_and_never_repeats_the_key(model, status):
    model.before = lambda _: (status, {"Location": f"{model.url}/other"}, {"error": f"Wrong key: {KEY}"})
    with pytest.raises(Outage) as raised:
        endpoint_at(model.url)[0].ask(QUESTION)
    assert (KEY in str(raised.value), len(model.requests)) == (False, 1)


def test_a_request_that_was_never_sent_is_free_and_one_that_timed_out_is_not(model, monkeypatch):
    with reserved_port() as holder:
        endpoint, budget = endpoint_at(f"http://127.0.0.1:{holder.getsockname()[1]}")
        with pytest.raises(Outage, match="can't be reached"):
            endpoint.ask(QUESTION)
    assert budget.spent() == 0
    monkeypatch.setattr(transport, "TIME_LIMIT", 0.5)
    model.before = lambda _: threading.Event().wait(3)
    endpoint, budget = endpoint_at(model.url)
    with pytest.raises(Outage, match="didn't answer within"):
        endpoint.ask(QUESTION)
    assert budget.spent() > COST


def test_a_time_out_is_named_so_when_the_timer_is_late(model, monkeypatch):
    monkeypatch.setattr(transport, "TIME_LIMIT", 0.2)
    monkeypatch.setattr(transport.Line, "_cut", lambda _: None)
    model.before = lambda _: threading.Event().wait(3)
    endpoint, _ = endpoint_at(model.url)
    with pytest.raises(Outage, match="didn't answer within"):
        endpoint.ask(QUESTION)


@pytest.mark.parametrize("reports_usage", [True, False])
def test_the_cap_holds_against_the_dearest_answers_until_the_next_day(model, reports_usage):
    billed, now = [], [86_000]

    def dearest(request):
        billed.append(sum(len(each["content"].encode()) for each in request["messages"]) + request["max_tokens"])
        return completion("[]", reports_usage and billed[-1])

    model.before = dearest
    endpoint, _ = endpoint_at(model.url, 20_000, lambda: now[0])
    with pytest.raises(OverBudget) as raised:
        for _ in range(50):
            endpoint.ask(QUESTION)
    assert (10_000 < sum(billed) <= 20_000, raised.value.seconds) == (True, 400)
    now[0] += 400
    assert endpoint.ask(QUESTION) == "[]"


@pytest.mark.parametrize(
    ("url", "model_name", "key", "named"),
    [
        ("http://model.example", "", "", "--extract-model"),
        ("model.example:11434", "m", "", "--extract-url"),
        (f"http://me:{KEY}@model.example", "m", "", "password"),
        ("http://model.example", "m", f"{KEY}\nX: y", "BELIEFSCOPE_EXTRACT_KEY"),
    ],
)
def test_bad_settings_are_refused(url, model_name, key, named):
    with pytest.raises(Refusal, match=named) as raised:
        ExtractionSettings(url, model_name, 1, key=key)
    assert KEY not in str(raised.value)
