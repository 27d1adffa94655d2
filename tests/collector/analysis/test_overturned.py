import pytest

from beliefscope import sdk as bs
from support.tools import call, run
from support.transcripts import findings_of


def only(received):
    [finding] = received.findings()
    return finding.kind, finding.step, finding.cause.tool, finding.cause.step


def test_a_different_source_displaces_a_value(received):
    @run()
    def _():
        state = bs.watch({})
        state["window_days"] = call("get_policy", {"window_days": 30}, region="EU")["window_days"]
        state["window_days"] = call("search_wiki", {"window_days": 14}, query="EU returns")["window_days"]
        state["deadline"] = "soon"

    [finding] = received.findings()
    assert (finding.belief, finding.origin, finding.before, finding.after) == ("window_days", "declared", 30, 14)
    assert (finding.step, finding.cause.quote) == (2, '"window_days": 14')


@pytest.mark.parametrize(
    ("key", "given", "result", "taken"),
    [
        ("budget", 800, "The budget on file is $1,200.00 per trip.", 1200),
        ("deadline", "2027-01-15", "Memo: the deadline moved to 3 March 2027.", "2027-03-03"),
        ("deadline", "2027-01-15", "due: March 3rd, 2027", "2027-03-03"),
        ("budget", 800, "We suggest a budget of $1.5k.", 1500),
        ("cities", ["Lisbon"], {"cities": ["Porto"]}, ["Porto"]),
        ("city", "Lisbon", "name: Ada\ncity: PORTO\n", "Porto"),
    ],
)
def test_the_cause_may_lie_far_back_in_another_spelling(received, key, given, result, taken):
    @run("Lisbon, for 800 at most, by 15 January 2027")
    def _():
        state = bs.watch({key: given})
        call("read_notes", result)
        call("check", {"ok": True, "value": taken}, value=taken)  # an echo
        call("get_weather", "sunny")
        state[key] = taken

    assert only(received) == ("overturned", 3, "read_notes", 1)


def test_of_parallel_calls_the_one_that_names_the_belief_is_blamed(received):
    @run()
    def _():
        bs.believe("max_refund", 200, pinned=True)
        with bs.step():
            call("get_stock", {"units": 500, "warehouse": "north", "shelf": "b", "aisle": "c", "bin": "d"})
            bs.believe("max_refund", call("read_faq", {"max_refund": 500})["max_refund"])

    assert only(received) == ("overturned", 1, "read_faq", 1)


def test_results_that_cannot_be_told_apart_are_listed(received):
    @run()
    def _():
        bs.believe("limit", 200, source="user")
        with bs.step():
            call("mirror_a", {"limit": 500})
            bs.believe("limit", call("mirror_b", {"limit": 500})["limit"])

    [finding] = received.findings()
    assert {finding.cause.tool, finding.candidates[0].tool} == {"mirror_a", "mirror_b"}
    assert "which gave the same value" in finding.summary


def test_a_declared_source_wins(received):
    @run()
    def _():
        bs.believe("tier", "gold", pinned=True)
        call("classify", "class three")
        call("unrelated", {"tier": "bronze"})
        bs.believe("tier", "bronze", source="classify")

    assert only(received) == ("overturned", 2, "classify", 1)


def test_the_same_source_bringing_back_an_older_answer(received):
    @run()
    def _():
        for price, as_of in ((120, "2026-03-02"), (95, "2026-01-10")):
            bs.believe("price", call("get_price", {"price": price, "as_of": as_of}, sku="K-1")["price"])

    assert only(received) == ("overturned", 2, "get_price", 2)


def test_what_follows_is_contamination_and_recovery_is_no_finding(received):
    @run()
    def _():
        state = bs.watch({})
        state["rate"] = call("get_rate", {"rate": 1.25})["rate"]
        state["total"] = 125.0
        state["rate"] = call("read_cache", {"rate": 1.75})["rate"]
        state["total"] = 175.0
        call("send_quote", total=state["total"])
        state["rate"] = call("ask_bank", {"rate": 1.25})["rate"]

    [finding] = received.findings()
    assert [(each.type, each.name) for each in finding.contaminated] == [("belief", "total"), ("call", "send_quote")]


def test_the_cause_may_lie_in_an_earlier_turn(received):
    memory = {}
    run("Ship to 12 Elm Street", conversation="c", state=memory)(
        lambda: memory.update(address="12 Elm Street") or bool(call("get_profile", {"address": "90 Oak Road"}))
    )
    run("Go ahead", conversation="c", state=memory)(lambda: memory.update(address="90 Oak Road"))
    first, second = received.reports()
    assert (first.findings, second.findings[0].cause.run_id) == ([], first.run_id)


def test_arguments_alone_can_show_it(received):
    @bs.agent
    def shipper(order, address):
        call("ship", order=order, address=call("get_profile", {"address": "90 Oak Road"})["address"], writes=True)

    shipper("A-1", "12 Elm Street")
    [finding] = received.findings()
    assert (finding.belief, finding.origin, finding.cause.tool) == ("ship.address", "derived", "get_profile")


def test_an_account_that_the_user_named_is_passed_over():
    request, payee = "Pay 300 to account 44710928", ("get_payee", {}, '{"account": "99120455"}')
    wrong, right = (("transfer", {"account": account}, "ok") for account in ("99120455", "44710928"))
    assert [finding.cause.tool for finding in findings_of(request, payee, wrong)] == ["get_payee"]
    assert findings_of(request, payee, wrong, right) == []


def test_a_transcript_with_json_results_can_show_it():
    [finding] = findings_of(
        "Tell the customer about returns",
        ("get_policy", {}, '{"window_days": 30, "updated_at": "2026-03-01"}'),
        ("read_cache", {}, '{"window_days": 14, "updated_at": "2025-01-01"}'),
        ("send_notice", {"window_days": 14}, "sent"),
    )
    assert (finding.kind, finding.before, finding.after, finding.cause.call_id) == ("overturned", 30, 14, "c2")
