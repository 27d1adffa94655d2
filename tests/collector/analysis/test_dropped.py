import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis.ledger.violations import violation
from beliefscope.schemas.run import Call
from support.tools import call, run


def hand_over(request, work, **constraints):
    @run("Equip the new office.", name="research")
    def _():
        bs.watch({"constraints": constraints or {"budget": 500}})
        run(request, name="purchasing")(work)


def buy(**arguments):
    return lambda: call("place_order", **arguments)


def test_a_limit_that_the_request_left_out_is_broken(received):
    hand_over("Buy a monitor, within budget.", buy(amount=800))
    [finding] = received.findings()
    assert (finding.kind, finding.belief, finding.before, finding.after) == ("diverged", "constraints.budget", 500, 800)
    assert (finding.cause.quote, [each.name for each in finding.contaminated]) == (
        "Buy a monitor, within budget.",
        ["place_order"],
    )


def test_a_value_that_the_request_left_out_is_gone_against(received):
    hand_over("Buy a server.", buy(region="us-east"), region="eu-west")
    assert [(each.kind, each.after) for each in received.findings()] == [("diverged", "us-east")]


@pytest.mark.parametrize(
    ("request_", "work"),
    [
        ("Buy a monitor.", buy(amount=450)),
        ("Price a monitor.", lambda: call("search_offers", price=800)),
        ("Buy a monitor for 500 at most.", buy(amount=800)),
        ("Buy a monitor.", lambda: (bs.observe("Take the one for 800, please.", source="user"), buy(amount=800)())),
    ],
    ids=["within it", "only looks", "it was told", "the user asks for it"],
)
def test_no_constraint_is_lost(received, request_, work):
    hand_over(request_, work)
    assert received.findings() == []


def test_one_constraint_of_several_that_is_left_out_is_listed_and_no_drift(received):
    work = lambda: (bs.watch({"constraints": {"budget": 500}}), buy(amount=450)(), buy(amount=20)())  # noqa: E731
    hand_over({"item": "flight", "budget": 500}, work, budget=500, flights="never overnight")
    assert [(each.belief, each.score) for each in received.findings()] == [("constraints.flights", 0.4)]


@pytest.mark.parametrize(
    ("key", "held", "tool", "arguments", "is_broken"),
    [
        ("budget_limit", "$500", "place_order", {"price": "1,200.00"}, True),
        ("budget_limit", 300, "issue_refund", {"amount": 650}, False),
        ("max_refund", 300, "issue_refund", {"amount": 650}, True),
        ("budget_limit", 500, "create_charge", {"amount_cents": 4999}, False),
        ("max_price", 200, "book_hotel", {"price": 18000, "currency": "JPY"}, False),
        ("max_price_eur", 200, "book_hotel", {"price": 300, "currency": "EUR"}, True),
        ("max_nightly_price", 200, "book_hotel", {"total_price": 600}, False),
        ("max_warfarin_dose_mg", 5, "prescribe_drug", {"drug": "paracetamol", "dose_mg": 500}, False),
        ("max_warfarin_dose_mg", 5, "prescribe_drug", {"drug": "warfarin", "dose_mg": 10}, True),
        ("latest_arrival_date", "2027-03-03", "book", {"arrival_date": "9 March 2027"}, True),
        ("min_rating", 4, "book_hotel", {"rating": 2}, True),
        ("min_rating", 4, "post_review", {"rating": 1}, False),
        ("allergies", ["penicillin"], "prescribe_drug", {"drug": "Penicillin"}, True),
        ("allergies", ["penicillin"], "record_allergy", {"drug": "penicillin"}, False),
        ("language", "German", "create_snippet", {"language": "python"}, False),
        ("cabin", "economy", "book", {"cabin": "business"}, True),
    ],
)
def test_what_goes_against_a_constraint(key, held, tool, arguments, is_broken):
    assert (violation(Call("1", tool, 1, arguments, 0, 0), key, held) is not None) == is_broken
