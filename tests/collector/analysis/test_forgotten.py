import pytest

from beliefscope import sdk as bs
from support.tools import call, run


@pytest.mark.parametrize(
    ("key", "lose"),
    [
        ("goal", lambda state: state.pop("goal")),
        ("goal", lambda state: state.update(goal=None)),
        ("constraints", lambda state: state["constraints"].remove("no peanuts")),
        ("table", lambda state: state.pop("table")),
        ("guests", lambda state: state.pop("guests")),
    ],
)
def test_what_should_be_kept_vanishes(received, key, lose):
    @run("Plan a dinner")
    def _():
        state = {"goal": "plan a dinner", "constraints": ["no peanuts", "by 8pm"], "table": 4, "guests": 6, "note": 1}
        bs.watch(state)
        bs.believe("table", 4, pinned=True)
        bs.expect("guests")
        call("summarise", "ok")
        lose(state)
        del state["note"]
        call("search")

    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.belief, finding.cause) == ("forgotten", 1, key, None)


def test_a_constraint_is_lost_between_turns(received):
    memory = {"name": "Ada", "constraints": {"diet": "no peanuts"}}
    run("Hello", conversation="c", state=memory)(lambda: None)
    memory["constraints"].clear()
    run("Order me lunch", conversation="c", state=memory)(lambda: None)
    assert [[each.belief for each in report.findings] for report in received.reports()] == [[], ["constraints.diet"]]


def test_a_long_result_crowds_a_constraint_out(received):
    @run()
    def _():
        state = bs.watch({"constraints": ["no shellfish"]})
        call("get_menu", "soup")
        call("read_reviews", "Lovely place. " * 500)
        state["constraints"] = []
        call("wait")

    [finding] = received.findings()
    assert (finding.kind, finding.cause.tool) == ("forgotten", "read_reviews")
