from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from beliefscope.collector.analysis.measures import measure
from beliefscope.collector.analysis.measures.changes import changes_of, held_at
from beliefscope.collector.analysis.measures.consistency import input_of, path_of
from beliefscope.collector.analysis.measures.distributions import bits_between
from beliefscope.collector.formats.transcript import run_from
from beliefscope.schemas.belief import Belief, Expectation
from beliefscope.schemas.diff import change_between
from beliefscope.schemas.run import Call, End, Identity, Outcome, Run, Start, Step
from support.tools import call, run
from support.transcripts import transcript


def measured(one):
    return measure(one, changes_of(one), analyze([one])[0], one.end and one.end.outcome)


def gains(one):
    return [(each.tool, each.changes) for each in measured(one).information_gain.calls]


def test_what_has_no_data_is_missing_and_not_zero(received):
    run()(lambda: "Hello")
    measures = measured(received.run())
    assert (measures.key_fact_recall, measures.rollbacks, measures.information_gain, measures.failure) == (None,) * 4


def test_a_fact_counts_once_it_is_learned_and_only_at_its_true_value(received):
    @run()
    def _():
        facts = bs.watch({}, name="facts")
        bs.expect("price", 1200)
        facts["price"] = call("get_quote", "$1,200.00")
        facts["price"] = call("read_cache", 900)

    recall = measured(received.run()).key_fact_recall
    assert (recall.by_step, recall.value, recall.lost) == ([None, 1, 0], 0.5, ["price"])


def test_a_fact_that_is_never_learned_is_lost_only_once_the_run_ends(received):
    @run()
    def _():
        bs.expect("order", {"id": "A-1", "paid": True})
        bs.expect("address")
        bs.watch({"order": {"id": "A-1", "paid": True}})

    ended = received.run()
    assert measured(ended).key_fact_recall.lost == ["address"]
    ended.end = None
    assert measured(ended).key_fact_recall.by_step == [1]


@pytest.mark.parametrize(
    ("reply", "count"),
    [
        ("Sorry, I was wrong about the gate.", 1),
        ("That didn't work. Let me try a different approach.", 1),
        ("Your card was wrong, so go back to the shop and undo the order.", 0),
    ],
)
def test_spoken_corrections(reply, count):
    assert measured(run_from(transcript("Help", ("look", {}, "ok"), reply))).rollbacks.value == count


def test_looking_up_a_rollback_is_none_and_never_correcting_a_failure_is_a_signal(received):
    @run()
    def _():
        bs.believe("plan", "look")
        call("get_restore_points")
        call("recall_memory")
        bs.outcome(False)

    rollbacks = measured(received.run()).rollbacks
    assert (rollbacks.value, rollbacks.signal) == (0, "few")


def test_gain_goes_to_the_result_that_gave_the_value(received):
    @run("Ship order A-77 for me")
    def _():
        state = bs.watch({"turns": 0})
        with bs.step():
            call("get_weather", "sunny")
            address = call("get_address", {"street": "12 Rua Nova"})
        rate = call("get_rate", {"rate": 4.25})
        call("ping", "pong")
        state.update(turns=1, street=address["street"], order="A-77")
        for _ in range(2):
            call("ship", rate=rate["rate"])

    assert gains(received.run())[:4] == [("get_weather", 0), ("get_address", 1), ("get_rate", 1), ("ping", 0)]


def test_reading_a_value_again_gains_nothing(received):
    @run()
    def _():
        bs.believe("price", call("get_price", {"price": 4250})["price"])
        call("create_order", price=call("get_price_again", {"price": 4250})["price"])

    assert gains(received.run()) == [("get_price", 1), ("get_price_again", 0), ("create_order", 0)]


def test_a_call_that_breaks_a_lost_limit_is_its_damage(received):
    @run()
    def _():
        state = bs.watch({"constraints": {"max_spend": 900}})
        call("get_quote", {"spend": 1400})
        state["constraints"].clear()
        call("book_carrier", spend=1400)
        call("book_carrier", spend=800)

    [finding] = received.findings()
    assert (finding.kind, [(each.name, each.step) for each in finding.contaminated]) == (
        "forgotten",
        [("book_carrier", 2)],
    )


@pytest.mark.parametrize("form", ["watched", "list", "confidence"])
def test_each_form_of_distribution_is_weighed_in_bits(received, form):
    def hold(chance):
        if form == "watched":
            bs.watch({"hypotheses": {"rain": chance, "sun": 1 - chance}})
        elif form == "list":
            bs.believe("weather", [chance, 1 - chance])
        else:
            bs.believe("weather", "rain", confidence=chance)

    run()(lambda: (hold(0.5), call("look_outside"), hold(1.0)))
    [gain] = measured(received.run()).information_gain.calls
    assert (gain.changes, gain.bits) == (1, 1)


@pytest.mark.parametrize("chance", [0, 1e-40, 1e-320])
def test_what_was_ruled_out_is_worth_ten_bits(chance):
    assert bits_between({"a": 1, "b": chance}, {"a": 0, "b": 1}) == 10


def test_with_content_withheld_no_tool_looks_like_noise(received):
    bs.configure(capture_content=False)
    run()(lambda: call("send", to=call("get_address", "12 Rua Nova")))
    assert measured(received.run()).information_gain is None


def test_the_input_is_the_request_and_the_state_and_the_path_ignores_the_order_of_parallel_calls(received):
    def parallel(*tools):
        with bs.step():
            for tool in tools:
                call(tool)

    run("Yes")(lambda: parallel("a", "b"))
    run("Yes")(lambda: parallel("b", "a"))
    run("Yes", state={"city": "Porto"})(lambda: None)
    run("Yes", version="2")(lambda: None)
    first, second, *others = received.runs()
    assert (input_of(first), path_of(first)) == (input_of(second), path_of(second))
    assert len({input_of(each) for each in (first, *others)}) == 3


def wrong_belief():
    bs.believe("window", call("get_policy", {"window": 30})["window"], pinned=True)
    bs.believe("window", call("read_cache", {"window": 14})["window"])
    call("deny_refund", window=14)


def right_belief_and_another_argument():
    bs.believe("account", call("get_payee", {"account": "DE-4471-02"})["account"])
    call("send_money", account="DE-4417-02")


def right_belief_and_a_bad_outcome():
    bs.expect("window", 30)
    bs.believe("window", call("get_policy", {"window": 30})["window"])
    call("deny_refund")


def a_tool_that_is_down():
    right_belief_and_a_bad_outcome()
    with suppress(ZeroDivisionError):
        bs.tool(name="send_mail")(lambda: 1 / 0)()


def namesakes_that_bind_nothing():
    bs.watch(dict(call("get_account", {"amount": 5000, "token_budget": 100, "status": "open"})))
    bs.expect("status")
    call("pay_invoice", amount=120)
    call("update_ticket", status="closed")


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (wrong_belief, "belief"),
        (lambda: bs.expect("window"), "belief"),
        (right_belief_and_another_argument, "action"),
        (right_belief_and_a_bad_outcome, "action"),
        (lambda: call("deny_refund"), "unknown"),
        (a_tool_that_is_down, "unknown"),
        (namesakes_that_bind_nothing, "unknown"),
    ],
)
def test_why_a_run_failed(received, body, fault):
    @run()
    def _():
        body()
        bs.outcome(False)

    assert measured(received.run()).failure.fault == fault


def test_an_exception_alone_doesnt_blame_the_action(received):
    with pytest.raises(ZeroDivisionError):
        run()(lambda: (right_belief_and_a_bad_outcome(), 1 / 0))
    assert measured(received.run()).failure.fault == "unknown"


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(0, 1)
    | st.sampled_from(["", "A-1", "it is 30 days", 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)
KEYS = st.sampled_from(["a", "p.a", "p.b", "max_a", ".", "count"])


@given(st.lists(st.tuples(st.dictionaries(KEYS, VALUES), VALUES, st.booleans()), min_size=1, max_size=6))
def test_any_run_can_be_measured_and_its_state_is_that_of_the_last_snapshot(states):
    steps, held = [], {}
    for number, (values, other, arrives) in enumerate(states):
        now = {key: Belief(key, value) for key, value in values.items()}
        diff = list(filter(None, (change_between(held.get(key), now.get(key)) for key in held | now)))
        made = Call(f"c{number}", "send_a", number, {"a": other}, number, number, other)
        step = Step(number, number, number, calls=[made], diff=diff, expectations=[Expectation("a", other)])
        steps, held = steps + [step] * (arrives or number == len(states) - 1), now
    steps[-1].snapshot = list(held.values())
    one = Run(Identity("r", "agent"), Start(0, "Go"), steps, End(0, 9, "ok", len(states), outcome=Outcome(False)))
    measures = measured(one)
    assert 0 <= measures.key_fact_recall.value <= 1
    assert all(each.changes >= 0 and (each.bits or 0) >= 0 for each in measures.information_gain.calls)
    state = {each.key: each.value for each in held_at(changes_of(one), len(states)) if each.origin == "declared"}
    assert state == states[-1][0]
