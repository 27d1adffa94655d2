import pytest

from beliefscope import sdk as bs
from support.tools import call, run


def test_a_lone_wrong_result_shows_against_the_truth(received):
    @run()
    def _():
        state = bs.watch({"facts": {"window": None}})
        bs.expect("window", 30)
        state["facts"]["window"] = call("get_policy", {"window": 14})["window"]
        call("deny_refund", reason="outside the window of 14 days")
        state["facts"]["window"] = call("get_policy", {"window": 30})["window"]

    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.cause.tool, finding.recovered.step) == ("wrong", 1, "get_policy", 3)
    assert [each.name for each in finding.contaminated] == ["deny_refund"]


def test_an_earlier_kind_wins(received):
    @run()
    def _():
        bs.expect("window", 30)
        bs.believe("window", call("get_policy", {"window": 30})["window"])
        bs.believe("window", call("read_cache", {"window": 14})["window"])

    assert [each.kind for each in received.findings()] == ["overturned"]


@pytest.mark.parametrize(
    ("truth", "held"),
    [
        (1200, "$1,200.00"),
        ("2027-03-03", "3 March 2027"),
        (30, "The window is 30 days"),
        (["a", "b"], ["b", "a"]),
        (0.3, 0.1 + 0.2),
    ],
)
def test_the_truth_in_another_spelling(received, truth, held):
    run()(lambda: (bs.expect("value", truth), call("look", held), bs.believe("value", held)))
    assert received.findings() == []


@pytest.mark.parametrize(("last", "kinds"), [(30, []), (35, ["wrong"])])
def test_a_running_total_is_judged_where_it_stops(received, last, kinds):
    @run()
    def _():
        state = bs.watch({"total": 0})
        bs.expect("total", 60)
        for box, number in enumerate((10, 20, last)):
            state["total"] += call("count_box", number, box=box)

    assert [each.kind for each in received.findings()] == kinds


@pytest.mark.parametrize(
    ("truth", "held", "wrong"),
    [
        ("approved", "not approved", True),
        ("Rome to Paris", "Paris to Rome", True),
        ([{"a": 1, "b": 2}], [{"a": 2, "b": 1}], True),
        pytest.param(10**400, 1.5, True, id="huge"),
        ([{"a": 11, "b": 22}], [{"b": 22, "a": 11}], False),
        (1e-05, "0.00001", False),
        (-50, "-$50", False),
    ],
)
def test_what_counts_as_another_value(received, truth, held, wrong):
    run()(lambda: (bs.expect("value", truth), call("look", held), bs.believe("value", held)))
    assert [each.kind for each in received.findings()] == ["wrong"] * wrong


@pytest.mark.parametrize("follows", [True, False])
def test_the_truth_may_change(received, follows):
    @run()
    def _():
        bs.expect("price", 1200)
        bs.believe("price", call("get_price", {"price": 1200})["price"])
        if follows:
            bs.believe("price", call("get_price", {"price": 1300})["price"])
        call("wait")
        bs.expect("price", 1300)

    assert [each.kind for each in received.findings()] == ["wrong"] * (not follows)
