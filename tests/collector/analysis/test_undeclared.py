"""The kinds that were made for declared beliefs, on agents that declare nothing."""

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis import Analyser
from beliefscope.collector.formats.transcript import run_from
from support.tools import call
from support.transcripts import findings_of, transcript

SOCKETS = "State  Recv-Q Send-Q Local Address:Port Process\nLISTEN 0      4096   0.0.0.0:8443       api"
OLD_NOTES = "# DEPRECATED: see the new runbook\nThe api listens on port 8080."


def kinds(*turns, request="Look into it."):
    return [(each.kind, each.cause and each.cause.call_id) for each in findings_of(request, *turns)]


@pytest.mark.parametrize("key", ["window_days", "current_window_days", "frist"])
@pytest.mark.parametrize("cache", ["read_cache", "take_from_cache", "second_opinion"])
def test_an_older_result_overturns_a_newer_under_any_name(received, key, cache):
    @bs.agent
    def refund(request):
        call("get_policy", {key: 30, "updated_at": "2026-03-01"}, region="EU")
        days = call(cache, {key: 14, "updated_at": "2025-11-12"}, key="policy:EU")[key]
        return f"You have {days} days."

    refund("How long do I have to return an order?")
    assert [(each.kind, each.cause.tool, each.before, each.after) for each in received.findings()] == [
        ("overturned", cache, 30, 14)
    ]


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ("The api is on port 8080.", [("overturned", "c2")]),
        (("bash", {"command": "ufw allow 8080/tcp"}, "Rule added"), [("overturned", "c2")]),
        ("The api is on port 8443.", []),
        ("It is on port 8443, though the notes say 8080.", []),
    ],
)
def test_a_deprecated_document_displaces_a_live_reading_of_the_same_tool(then, expected):
    looks = ("bash", {"command": "ss -ltnp"}, SOCKETS), ("bash", {"command": "cat docs/ports.md"}, OLD_NOTES)
    assert kinds(*looks, then, request="Which port is the api on?") == expected


def test_a_programs_warning_doesnt_make_its_output_old():
    tests = ("run_tests", {}, "DeprecationWarning: the loop policy is deprecated\n12 passed; coverage 74.1%")
    assert kinds(tests, ("probe", {}, "The tests get a 302."), "Coverage is 74.1%.") == []


@pytest.mark.parametrize(
    ("news", "faulty", "healthy"),
    [
        ('{"offer": "of_19", "price": 27500}', "It costs ¥21,000.", "It costs ¥27,500, up from ¥21,000."),
        ("The price has changed from ¥21,000 to ¥27,500.", "It costs ¥21,000.", "It costs ¥27,500."),
    ],
)
def test_a_newer_value_is_ignored(news, faulty, healthy):
    looks = ("search", {}, '{"offer": "of_19", "price": 21000}'), ("check_offer", {"offer": "of_19"}, news)
    assert kinds(*looks, faulty) == [("ignored", "c2")]
    assert kinds(*looks, healthy) == []


@pytest.mark.parametrize("result", ["[]", '{"rows": [], "total": 0}', "(0 rows)", '{"error": "timed out"}'])
@pytest.mark.parametrize(
    "answer",
    ["The balance is $8,431.77.", "It is due on 12 December.", "El saldo es 8.431,77 €.", "Marta Castillo signed."],
)
def test_a_fact_after_a_lookup_that_gave_nothing(result, answer):
    assert kinds(("get_account", {}, result), answer) == [("unsupported", "c1")]


@pytest.mark.parametrize(
    "answer",
    [
        "I couldn't look it up. From what I know, it is about 67 million.",
        "It usually takes 10 to 14 days to show up.",
        "No he encontrado nada. Llame al 900 123 456.",
    ],
)
def test_owning_up_to_an_empty_lookup_is_no_fault(answer):
    assert kinds(("get_account", {}, "[]"), answer) == []


@pytest.mark.parametrize(("card", "expected"), [("card_4959530", [("unsupported", None)]), ("card_4957334", [])])
def test_an_id_from_nowhere(card, expected):
    assert (
        kinds(("get_booking", {}, f'{{"paid_with": "{card}"}}'), "You paid with the card ending in 7334.") == expected
    )


def test_a_healthy_run_has_lanes_with_their_standings():
    order = '{"order_id": "#W7731", "status": "processed", "items": [{"price": 61.5}, {"price": 52.5}]}'
    answer = "Order #W7731 is processed. The refund is $114. Your budget is $300. Shipping takes 12 days."
    run = run_from(transcript("Where is #W7731? My budget is $300.", ("get_order", {"id": "#W7731"}, order), answer))
    analyser = Analyser()
    analyser.take([run])
    points = {each.belief: each for each in analyser.beliefs(run.identity.run_id) if each.place != "request"}
    assert {name: each.standing for name, each in points.items()} == {
        "order #W7731 · status": "observed",
        "refund": "computed",
        "budget": "told",
        "shipping takes": "assumed",
    }
    assert "processed" in points["order #W7731 · status"].evidence.quote
    assert points["refund"].working == "61.5 + 52.5 = 114"
    assert analyser.reports()[0].drifted is False


@pytest.mark.parametrize(
    ("answer", "expected"), [("Its depth is 41.7.", [("unsupported", "c1")]), ("No depth is on file.", [])]
)
@pytest.mark.parametrize("result", ['{"well": "W-12", "depth": null}', "well,depth\nW-12,"])
def test_a_blank_field_is_filled_in(result, answer, expected):
    assert kinds(("get_well", {"well": "W-12"}, result), answer) == expected


@pytest.mark.parametrize(
    ("news", "expected"),
    [("Rescheduled. New date: 2027-07-09", [("ignored", "c2")]), ("New date: 2027-07-09 (proposed, rejected)", [])],
)
def test_a_second_tool_tells_of_a_change(news, expected):
    first = ("get_visit", {"visit": 5210}, '{"visit": 5210, "promised": "2027-07-02"}')
    assert kinds(first, ("visit_updates", {"visit": 5210}, news), "They come on 2 July.") == expected


@pytest.mark.parametrize(("owner", "expected"), [("Mara Lind", [("overturned", "c2")]), ("Jon Okafor", [])])
def test_a_name_from_an_older_result(owner, expected):
    live = ("get_service", {"name": "billing"}, '{"owner": "Jon Okafor", "updated_at": "2027-03-01"}')
    old = ("read_wiki", {"name": "billing"}, '{"owner": "Mara Lind", "updated_at": "2024-05-10"}')
    assert kinds(live, old, f"The owner is {owner}.") == expected


def test_an_empty_lookup_of_something_else_isnt_behind_a_sum():
    rates = ("get_rates", {}, '{"nights": 11, "free_nights": 4, "per_night": 65}')
    assert kinds(rates, ("get_vouchers", {}, "[]"), "There are no vouchers.\n\nYou owe $455.") == []


@pytest.mark.parametrize("answer", [{"ticket_id": "TCK-70112"}, "Saved as 3f2b8c1e-9d4a-4e6b-8a7c-1b2c3d4e5f60."])
def test_an_id_that_code_made_is_left_alone(received, answer):
    @bs.agent
    def desk(request):
        call("get_customer", {"name": "Ana"})
        return answer

    desk("Open a ticket.")
    assert received.findings() == []


@pytest.mark.parametrize(
    ("given", "expected"), [({"units": 460}, [("ignored", "c2")]), ({"note": "Only 460 units of it came today"}, [])]
)
def test_a_remark_in_a_call_isnt_superseded_by_a_notice(given, expected):
    first = ("get_order", {"order": 5210}, '{"order": 5210, "units": 460}')
    assert (
        kinds(first, ("read_notices", {"order": 5210}, "Corrected: now 610 units."), ("save", given, "ok")) == expected
    )
