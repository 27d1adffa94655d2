import threading
from dataclasses import dataclass
from datetime import UTC, datetime

import pydantic
import pytest

from beliefscope import sdk as bs
from beliefscope.schemas.belief import Belief, Expectation
from beliefscope.schemas.diff import Edit, Item, Remove, replay
from beliefscope.schemas.run import Observation, Outcome
from support.receiver import runs_from
from support.server import eventually
from support.tools import call, run


@dataclass(slots=True)
class AsDataclass:
    goal: str
    facts: dict


class AsModel(pydantic.BaseModel):
    goal: str
    facts: dict


class AsObject:
    def __init__(self, goal, facts):
        self.goal, self.facts, self._private = goal, facts, 1
        self.history = [{"role": "user", "content": "hi"}]

    def __call__(self):
        pytest.fail("the watched object was called")


def held(recorded):
    beliefs = {}
    for step in recorded.steps:
        replay(beliefs, step.diff)
    return {key: belief.value for key, belief in beliefs.items()}


@pytest.mark.parametrize("make", [dict, AsDataclass, AsModel, AsObject, lambda **state: lambda: state])
def test_watch_reads_dotted_keys_with_kinds(received, make):
    state = make(goal="refund", facts={"policy": {"days": 30}})

    @run()
    def _():
        assert bs.watch(state) is state

    beliefs = [change.belief for change in received.run().steps[0].diff]
    assert beliefs == [Belief("goal", "refund", "goal"), Belief("facts.policy.days", 30, "fact")]


def test_lists_diff_by_item_and_people_with_roles_are_no_messages(received):
    @run()
    def _():
        state = bs.watch({"plan": ["a", "b", "c"], "staff": [{"role": "user", "name": "Ada"}], "messages": []})
        call("tool")
        state["plan"] = ["new", "a", "c"]
        state["messages"].append({"role": "user", "content": "hi"})

    assert received.run().steps[1].diff == [Edit("plan", removed=(Item(1, "b"),), added=(Item(0, "new"),))]
    assert list(held(received.run())) == ["plan", "staff"]


def test_names_prefix_keys_and_rebind_and_patterns_filter(received):
    @run()
    def _():
        bs.watch({"a": 1, "b": 2}, name="memory")
        bs.watch({"facts": {"x": 1, "raw": {"html": "…"}}, "other": 3}, include="facts", exclude=["*.raw"])
        bs.watch({"unrelated": 4})
        call("tool")
        bs.watch({"a": 5}, name="memory")

    assert held(received.run()) == {"memory.a": 5, "facts.x": 1, "unrelated": 4}


def test_a_watch_that_fails_loses_no_belief(received, caplog):
    @run()
    def _():
        states = [{"goal": "refund"}]
        bs.watch(states.pop)
        call("tool")

    assert held(received.run()) == {"goal": "refund"}
    assert "a watched object could not be read: IndexError" in caplog.text


def test_a_watched_function_may_call_a_tool(received):
    @run()
    def _():
        bs.watch(lambda: call("load_state", {"a": 1}))
        call("tool")

    assert (held(received.run()), received.run().end.steps) == ({"a": 1}, 2)


def test_a_state_past_the_limit_is_marked_and_forgets_nothing(received):
    @run()
    def _():
        state = bs.watch({"rows": {}, "goal": "refund"})
        call("tool")
        state["rows"] = dict.fromkeys(range(20_000), 0)

    assert held(received.run())["goal"] == "refund"
    assert received.run().steps[1].incomplete == "cut"


def test_believe_and_retract(received):
    expiry = datetime(2027, 1, 1, tzinfo=UTC)

    @run()
    def _():
        bs.believe("cap", 200, kind="constraint", confidence=0.9, source="user", pinned=True, expires_at=expiry)
        bs.believe("tone", "brief", scope=["support"], lasting=True)
        call("tool")
        bs.believe("cap", 300)
        bs.retract("tone", "the user left")

    first, second = received.run().steps
    assert [change.belief for change in first.diff] == [
        Belief("cap", 200, "constraint", confidence=0.9, source="user", pinned=True, expires_at=expiry),
        Belief("tone", "brief", scope=("support",), lasting=True, stated_at=(said := first.diff[1].belief.stated_at)),
    ]
    assert said < second.lasting_retractions["tone"]
    assert second.diff[0].belief == Belief("cap", 300, "constraint", pinned=True)
    assert (second.diff[1], second.retractions) == (Remove("tone", "brief"), {"tone": "the user left"})


def test_bad_details_warn_and_the_belief_is_kept(received, caplog):
    @run()
    def _():
        bs.believe("cap", 200, kind="rule", confidence=90, expires_at="tomorrow")
        bs.outcome(True, float("nan"))

    assert received.run().steps[0].diff[0].belief == Belief("cap", 200)
    assert all(f"ignored {name}=" in caplog.text for name in ("kind", "confidence", "expires_at", "score"))


def test_observe_expect_missing_and_outcome(received):
    @run()
    def _():
        state = bs.watch({"facts": {}})
        bs.observe("Be brief.", source="system")
        bs.expect("order_id", "A-1")
        assert bs.missing() == ["order_id"]
        bs.observe("It is A-1", source="user")
        state["facts"]["order_id"] = "A-1"
        assert bs.missing() == []
        bs.outcome(success=True, score=0.5)

    first, second = received.run().steps
    assert first.observations == [Observation("system", "Be brief.")]
    assert first.expectations == [Expectation("order_id", "A-1")]
    assert (second.observations[0].source, second.diff[0].key) == ("user", "facts.order_id")
    assert received.run().end.outcome == Outcome(True, 0.5)


def test_calls_in_a_step_block_share_it(received):
    @run()
    def _():
        with bs.step("research"):
            call("a")
            bs.observe("note", source="memory")
            call("b")
        call("c")

    steps = received.run().steps
    assert [(step.name, [each.tool for each in step.calls]) for step in steps] == [
        (None, []),
        ("research", ["a", "b"]),
        (None, ["c"]),
    ]


def test_a_frozen_exception_passes_through_a_step(received):
    @dataclass(frozen=True)
    class Declined(Exception):
        code: int

    with pytest.raises(Declined):

        @run()
        def _():
            with bs.step("pay"):
                raise Declined(51)

    assert (received.run().steps[1].name, received.run().end.failure.type) == ("pay", "Declined")


def test_replaying_the_diffs_gives_each_snapshot(received):
    @run()
    def _():
        state = bs.watch({"seen": []})
        for number in range(35):
            state["seen"] = [*state["seen"][-3:], call("next", number)]
            state[f"key{number % 4}"] = number
            state.pop(f"key{(number + 2) % 4}", None)

    beliefs, checked = {}, []
    for step in received.run().steps:
        replay(beliefs, step.diff)
        if step.snapshot is not None:
            assert beliefs == {belief.key: belief for belief in step.snapshot}
            checked.append(step.number)
    assert checked == [10, 20, 30]


def test_outside_a_run_statements_do_nothing_and_say_so_once(received, caplog):
    bs.believe("a", 1)
    with bs.step("s"):
        assert (bs.missing(), call("tool", 5)) == ([], 5)
    assert received.spans() == []
    assert [record.message for record in caplog.records] == [
        "Beliefscope: believe() was called outside any @agent run, where it does nothing."
    ]


def test_an_idle_step_shows_its_new_values_early_and_ends_as_it_would_have(received):
    @run()
    def _():
        state = bs.watch({"limit": 200, "goal": "Pay", "notes": ["a"]})
        bs.watch(lambda: {"asked": threading.current_thread().name}, name="host")
        call("read_faq")
        state.update(limit=500, goal=None, notes=[])
        [early] = eventually(
            lambda: [step.diff for each in runs_from(received.rows) for step in each.steps if step.diff and step.number]
        )
        assert [(each.key, each.belief.value) for each in early] == [("limit", 500)]
        state["goal"] = "Pay"

    assert [each.key for each in received.run().steps[1].diff] == ["limit", "notes"]
