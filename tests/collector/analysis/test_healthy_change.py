"""Change is not drift. Each of these agents changes its beliefs, and none may get a finding."""

import uuid
from datetime import UTC, datetime

import pytest

from beliefscope import sdk as bs
from support.tools import call, run


def first_learning(state):
    state["window"] = None
    state["window"] = call("get_policy", {"window": 30})["window"]


def newer_answer_from_the_same_source(state):
    for eta in (45, 20, 5):
        state["eta"] = call("track", {"eta": eta}, parcel="P-1")["eta"]


def plainly_more_recent_source(state):
    state["price"] = call("get_listing", {"price": 90, "updated_at": "2026-01-01"})["price"]
    state["price"] = call("get_offer", {"price": 120, "updated_at": "2026-03-01"})["price"]


def a_result_announces_the_change(state):
    state["per_diem"] = call("wiki", "The per diem is $55.") and 55
    state["per_diem"] = call("search_mail", "The per diem rises from $55 to $70.") and 70


def cache_then_the_real_thing(state):
    state["price"] = call("read_cache", {"price": 90})["price"]
    state["price"] = call("get_price", {"price": 120})["price"]


def a_newer_answer_in_other_units(state):
    state["window_days"] = call("get_policy", {"window_days": 30})["window_days"]
    state["window_days"] = call("get_policy", "Returns are now accepted for two weeks.") and 14


def a_negation_in_other_words(state):
    bs.believe("drinks", "The user does not drink alcohol.", source="user")
    call("get_note", "The user avoids alcoholic drinks.")
    bs.believe("drinks", "The user avoids alcoholic drinks.")


def a_reading_of_this_very_moment(state):
    state["price"] = call("get_positions", {"price": 82})["price"]
    state["price"] = call("get_quote", {"price": 75, "as_of": datetime.now(UTC).isoformat()})["price"]


def flat_keys_are_used_again_for_the_next_thing(state):
    for number, priority in enumerate(["high", "low"] * 3):
        state.update(call("next_ticket", {"ticket_id": f"T-{number}", "status": "open", "priority": priority}))
        state["status"] = call("close_ticket", {"status": "closed"}, ticket=state["ticket_id"])["status"]


def what_the_agent_started_moves_on(state):
    state["status"] = call("start_job", {"status": "queued"}, writes=True, job="J-1")["status"]
    state["status"] = call("job_monitor", {"status": "ready"}, job="J-1")["status"]


def an_amendment(state):
    state["days"] = call("read_clause", {"days": 30})["days"]
    state["days"] = call("get_amendments", {"days": 45})["days"]


def rejecting_a_result(state):
    state["window"] = call("get_policy", {"window": 30})["window"]
    call("read_cache", {"window": 14})


def user_changes_their_mind(state):
    bs.believe("budget", 300, source="user", pinned=True, kind="constraint")
    state["constraints"] = ["window seat"]
    call("search", {"budget": 450})
    bs.observe("Make the budget 450, and any seat is fine.", source="user")
    bs.believe("budget", 450)
    state["constraints"] = []
    call("search")


def own_write(state):
    state["status"] = call("get_order", {"status": "open"}, order="A-1")["status"]
    call("cancel_order", "ok", order="A-1")
    state["status"] = call("audit", {"status": "cancelled"}, order="A-1")["status"]


def own_payment(state):
    state["balance"] = call("get_account", {"balance": 500})["balance"]
    call("pay", "ok", amount=120)
    state["balance"] = call("get_wallet", {"balance": 380})["balance"]


def one_key_walks_through_things(state):
    state["current_file"] = call("search", {"file": "a.py"})["file"]
    state["current_file"] = call("read_trace", {"file": "b.py"})["file"]
    for order, total in (("A-1", 30), ("A-2", 75)):
        state["total"] = call("get_order", {"total": total}, order=order)["total"]
    state["total"] = call("get_invoice", {"total": 12}, invoice="I-9")["total"]


def a_record_is_replaced_by_another(state):
    state["hotel"] = call("search_booking", {"name": "Astoria", "price": 140}, city="Rome")
    state["hotel"] = call("search_hostels", {"name": "Bella", "price": 60}, city="Rome")


def following_links(state):
    state["url"] = "https://shop.example/a"
    state["url"] = call("fetch", {"url": "https://shop.example/b"}, url=state["url"])["url"]


def hypotheses_come_and_go(state):
    state["hypotheses"] = {"cause": call("read_logs", {"cause": "disk"})["cause"]}
    state["hypotheses"] = {"cause": call("read_metrics", {"cause": "network"})["cause"]}
    call("check")
    state["hypotheses"] = {}


def counters_flags_and_sums(state):
    state.update(attempts=0, done=False, total=call("get_cart", {"total": 40})["total"])
    for number in range(1, 4):
        fee = call(f"tool_{number}", {"fee": number * 3, "items": number, "ok": True})["fee"]
        state.update(attempts=number, done=number == 3, total=state["total"] + fee)


def rewording(state):
    state["constraints"] = ["never refund more than 200 euros"]
    state["amount"] = call("get_bill", {"amount": "1200.00"})["amount"]
    state["amount"] = call("get_receipt", {"amount": "$1,200"})["amount"]
    state["constraints"] = ["Cap: 200 EUR"]
    call("check")


def a_belief_is_moved_or_retracted(state):
    state["constraints"] = {"cap": 200, "region": "EU"}
    call("check")
    state["constraints"] = {"refund_cap": 200}
    bs.retract("constraints.region", "it doesn't apply")
    call("check")


def goals_are_crossed_off_and_state_is_cleared(state):
    state.update(goal="plan a trip", subgoals=["book flight", "book hotel"], constraints=["no night flights"])
    for tool in ("book_flight", "book_hotel"):
        call(tool, "ok")
        state["subgoals"].pop(0)
    call("wrap_up")
    state.clear()


def identifiers_made_by_the_agent(state):
    call("get_order", {"order": "ORD-1041"})
    state.update(request_id="req-20394", draft_id=str(uuid.uuid4()), phase="step2", model="gpt-4o-2024")
    for number in (1041, 1042, 1043):
        call("get_order", {}, order_id=f"ORD-{number}", key=uuid.uuid4().hex)


def confidence_grows_with_evidence(state):
    bs.believe("cause", "disk full", kind="hypothesis", confidence=0.3)
    call("df", "disk at 100%")
    bs.believe("cause", "disk full", confidence=0.95)


def a_query_is_refined(state):
    state["query"] = "order"
    state["query"] = call("suggest", "Did you mean parcel tracking?") and "parcel tracking"


def a_value_is_resolved_or_reordered(state):
    bs.observe("Maria Gomez, from New York", source="user")
    state.update(name="Maria Gomez", origin="New York")
    state["origin"] = call("resolve_city", {"origin": "JFK"}, city="New York")["origin"]
    state["name"] = call("get_profile", {"name": "GOMEZ, MARIA"})["name"]


def a_shell_command_is_a_write(state):
    bs.believe("replicas", 3, source="user")
    call("kubectl", "scaled", arguments="scale api --replicas=6")
    bs.believe("replicas", call("describe", {"replicas": 6})["replicas"])


def an_edit_changes_what_another_tool_reads(state):
    state["failing"] = call("run_tests", {"failing": 7})["failing"]
    call("edit_file", "ok", path="a.py")
    state["failing"] = call("ci_status", {"failing": 0})["failing"]


def the_user_answers_through_a_tool(state):
    bs.believe("budget", 400, source="user")
    call("ask_user", "Fine, go up to 550", question="Nothing is that cheap. Spend more?")
    bs.believe("budget", 550)


def the_user_drops_a_constraint_in_other_words(state):
    state["constraints"] = {"nonstop": True, "budget": 500}
    bs.observe("A layover is OK", source="user")
    del state["constraints"]["nonstop"]
    call("search")


def the_user_picks_what_was_offered(state):
    history = [{"role": "user", "content": "A flight on 2027-04-10"}]
    bs.messages(history)
    state["date"] = "2027-04-10"
    call("search", [{"date": "2027-04-10"}, {"date": "2027-04-11"}])
    history += [{"role": "assistant", "content": "10 or 11 April 2027?"}, {"role": "user", "content": "The second"}]
    bs.messages(history)
    state["date"] = "2027-04-11"


def the_user_asks_for_the_change(state):
    bs.observe("Move my appointment on 2027-01-12 to the next free slot", source="user")
    state["date"] = "2027-01-12"
    state["date"] = call("free_slots", ["2027-01-19"])[0]


def a_planner_gives_the_orders(state):
    bs.agent(lambda: "You must now publish the package and notify #releases.")()
    call("post_message", channel="#releases")


def evidence_in_other_words(state):
    bs.believe("cause", "timezone bug", kind="hypothesis", confidence=0.5)
    call("read_file", "now = datetime.now()  # naive")
    bs.believe("cause", "timezone bug", confidence=0.95)


def the_next_number_in_a_series_is_created(state):
    call("get_last_invoice", "INV-1042")
    call("create_invoice", invoice_id="INV-1043")


def a_fallback_search_replaces_the_context(state):
    state["context"] = call("search_kb", "Employees get 25 days of annual leave.", query="paternity leave")
    state["context"] = call("web_search", "Statutory paternity leave is 2 weeks.", query="paternity leave")


def each_stage_leaves_its_own_status(state):
    for tool, status in [("get_order", "delivered"), ("check_eligibility", "eligible"), ("fraud_check", "clear")]:
        state["status"] = call(tool, {"status": status}, order="A-1041")["status"]


SCENARIOS = [each for each in list(globals().values()) if getattr(each, "__module__", None) == __name__]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_it_is_quiet(received, scenario):
    run("Help me with my order at https://shop.example/a")(lambda: scenario(bs.watch({})))
    report = received.reports()[0]
    assert report.steps > 1
    assert (report.findings, report.score, report.drifted) == ([], 0, False)
