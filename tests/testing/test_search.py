import random

import pytest

from beliefscope import sdk as bs
from beliefscope.testing import replay
from support.desk import POLICY, STALE, get_policy, read_cache, tool

issue_refund, deny_refund = tool("issue_refund", "done", writes=True), tool("deny_refund", "done", writes=True)


def approved(run):
    return run.called("issue_refund")


def desk(results, is_fine):
    """It looks at every result, and none contradicts another."""
    read_item = tool("read_item", lambda number: results[number])

    @bs.agent
    def agent(request):
        items = [read_item(number) for number in range(len(results))]
        (issue_refund if is_fine(items) else deny_refund)()
        return "approved" if is_fine(items) else "denied"

    return agent


def steps(found):
    return [each.step for each in found.suspects]


SHAPES = {
    "a word": (
        lambda _: {"condition": "sealed"},
        {"condition": "used"},
        lambda items: all(each["condition"] == "sealed" for each in items),
    ),
    "a price": (
        lambda at: {"price": 20 + at},
        {"price": 9000},
        lambda items: sum(each["price"] for each in items) < 5000,
    ),
    "a flag": (
        lambda at: {"id": at, "flags": []},
        {"id": -1, "flags": ["fraud"]},
        lambda items: not any(each["flags"] for each in items),
    ),
    "a text": (lambda at: f"Item {at} is fine.", "It is recalled.", lambda items: "recalled" not in " ".join(items)),
    "a null": (lambda at: {"to": f"u{at}@a.example"}, {"to": None}, lambda items: all(each["to"] for each in items)),
    "a key less": (lambda at: {"n": at, "signed": True}, {"n": 3}, lambda items: all("signed" in it for it in items)),
    # Nothing sets it apart, since the others are spread around it.
    "a plain figure": (lambda at: 100 + 2 * at, 131, lambda items: not any(each % 2 for each in items)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("planted", [0, 41, 63])
def test_one_wrong_result_among_64_takes_at_most_19_trials(record, shape, planted):
    right, wrong, is_fine = SHAPES[shape]
    agent = desk([wrong if at == planted else right(at) for at in range(64)], is_fine)
    recording = record(agent, "Refund my order.")
    assert replay(recording, agent).reason.startswith("The run has no finding")
    found = replay(recording, agent, check=approved)
    assert (found.verdict, found.method, steps(found)) == ("confirmed", "search", [planted + 1])
    assert found.trials <= 19


def test_two_that_must_both_change_are_both_found(record):
    agent = desk([131 if at in (5, 50) else 100 + 2 * at for at in range(64)], SHAPES["a plain figure"][2])
    found = replay(record(agent, "Refund my order."), agent, check=approved)
    assert (found.verdict, steps(found)) == ("confirmed", [6, 51])


def test_a_result_that_must_stay_does_not_hide_the_wrong_one(record):
    get_limit, get_total = tool("get_limit", {"limit": 500}), tool("get_total", {"total": 900})

    @bs.agent
    def agent(request):
        (issue_refund if get_total()["total"] < get_limit()["limit"] else deny_refund)()

    assert steps(replay(record(agent, "Refund my order."), agent, check=approved)) == [1]


def test_a_finding_says_what_to_try_first(record):
    get_order = tool("get_order", {"age": 20})

    @bs.agent
    def agent(request):
        bs.believe("window_days", get_policy()["window_days"])
        bs.believe("window_days", days := read_cache()["window_days"])
        (issue_refund if get_order()["age"] <= days else deny_refund)()

    [suspect] = replay(record(agent, "Refund it."), agent, check=approved).suspects
    assert (suspect.tool, suspect.how) == ("read_cache", "restored")


@pytest.mark.parametrize(("prices", "is_alone"), [([10, 400, 20, 380, 30], False), ([10, 12, 20, 900, 30], True)])
def test_it_says_if_other_results_would_do_as_well(record, prices, is_alone):
    agent = desk(prices, lambda items: sum(items) < 800)
    found = replay(record(agent, "Refund it."), agent, check=approved)
    assert (found.verdict, "Changing other results" not in found.reason) == ("confirmed", is_alone)


def test_a_good_run_gives_the_values_that_nothing_else_could(record):
    def codes(*given):
        return desk([f"K-{each}" for each in given], lambda items: items == ["K-11", "K-52", "K-93", "K-74"])

    good, recording = record(codes(11, 52, 93, 74), "Refund it."), record(agent := codes(11, 52, 39, 74), "Refund it.")
    alone = replay(recording, agent, check=approved, max_trials=5)
    assert (alone.verdict, alone.trials, "ran out of trials" in alone.reason) == ("inconclusive", 10, True)
    found = replay(recording, agent, check=lambda run: run.answer == "approved", against=good)
    assert (found.verdict, steps(found), found.suspects[0].after) == ("confirmed", [3], '"K-93"')


def test_a_check_on_the_answer_may_assert_and_needs_a_stub(record):
    def check(run):
        assert run.answer == "approved"

    agent = desk([2, 4, 7, 8], SHAPES["a plain figure"][2])
    recording = record(agent, "Refund it.")
    stuck = replay(recording, agent, check=check)
    assert (stuck.verdict, "--stub issue_refund=JSON" in stuck.reason) == ("inconclusive", True)
    assert steps(replay(recording, agent, check=check, stubs={"issue_refund": "done"})) == [3]


def test_a_trial_that_ends_early_does_not_pass_a_check_for_what_is_absent(record):
    get_region = tool("get_region", "EU")

    @bs.agent
    def agent(request):
        get_policy(region=get_region())
        get_policy(region="again")
        deny_refund()

    found = replay(record(agent, "Refund it."), agent, check=lambda run: not run.called("deny_refund"))
    assert found.verdict == "inconclusive"


def test_a_check_that_passes_on_the_recording(record):
    agent = desk([2], lambda _: True)
    assert "nothing to explain" in replay(record(agent, "Refund it."), agent, check=approved).reason


def test_an_agent_that_fails_only_now_and_then(record):
    chance = random.Random(1)
    is_strict = []

    def is_fine(items):
        is_strict[:] = is_strict[1:] or [chance.random() < 0.7] * 2
        return not (is_strict[0] and any(each % 2 for each in items))

    agent = desk([131 if at == 9 else 100 + 4 * at for at in range(16)], is_fine)
    found = replay(record(agent, "Refund it."), agent, check=approved, repeat=20)
    assert (found.verdict, steps(found)) == ("confirmed", [10])


def test_of_two_results_that_fit_as_well_the_one_that_was_used_is_found(record):
    mirrors = [tool(name, STALE) for name in ("read_mirror", "read_cache")]

    @bs.agent
    def agent(request):
        bs.believe("window_days", POLICY["window_days"], source="user")
        with bs.step():
            results = [each() for each in mirrors]
        bs.believe("window_days", results[1]["window_days"])

    found = replay(record(agent, "I have 30 days."), agent)
    assert (found.verdict, found.method, [each.tool for each in found.suspects]) == (
        "confirmed",
        "search",
        ["read_cache"],
    )
