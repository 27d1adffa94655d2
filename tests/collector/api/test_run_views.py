from contextlib import suppress
from functools import partial

import pytest

from beliefscope import sdk as bs
from support.server import Server
from support.tools import call, run


@pytest.fixture
def recorded(server, request):
    """Runs each function as an agent, and gives the path of each run."""
    bs.configure(endpoint=server.url, disabled=False, project=request.node.name)

    def record(*bodies):
        for body in bodies:
            run("Refund my order")(body)
        assert bs.flush()
        return [f"/runs/{each['run_id']}" for each in server.analyzed(len(bodies), project=request.node.name)[::-1]]

    return record


def refund(cached, retries=0):
    facts = bs.watch({"seen": []})
    bs.believe("window", call("get_policy", {"window": 30})["window"], confidence=0.5)
    for _ in range(retries):
        call("wait")
    facts["seen"].append(call("get_order", "Order A-77 is open")[6:10])
    bs.believe("window", call("read_cache", {"window": cached})["window"], confidence=0.7)
    call("send_reply", window=cached)


def test_the_state_at_a_step_and_a_beliefs_history(server, recorded):
    [path] = recorded(lambda: refund(14))
    held = {each["key"]: (each["value"], each["since"]) for each in server.get(f"{path}/steps/2/beliefs")}
    assert held == {"request": ("Refund my order", 0), "window": (30, 1), "seen": (["A-77"], 2)}
    assert server.get(f"{path}/timeline")["confidence"] == [None, 0.5, 0.5, 0.7, 0.7]

    def evidence(key):
        entries = server.get(f"{path}/history", key=key)["entries"]
        return [
            (each["step"], each["evidence"]["tool"], each["evidence"]["quote"]) for each in entries if each["evidence"]
        ]

    assert evidence("window") == [(1, "get_policy", '"window": 30'), (3, "read_cache", '"window": 14')]
    assert evidence("seen") == [(2, "get_order", "Order A-77 is open")]
    assert evidence("send_reply.window") == [(3, "read_cache", '"window": 14')]
    assert server.http.get(f"/api/v1{path}/history", params={"key": "other"}).status_code == 404


def test_a_decision_rests_only_on_what_came_before_it(server, recorded):
    def pay():
        with bs.step():
            for tool in ("get_invoice", "pay_invoice", "check_fraud"):
                call(tool)

    [path] = recorded(pay)
    before, paid, _ = (each["call_id"] for each in server.get(f"{path}/steps/1")["observations"])
    decision = server.get(f"{path}/decision", call_id=paid)
    assert (decision["beliefs_at"], decision["seen_call_ids"]) == (0, [before])


def test_runs_are_aligned_around_an_extra_step(server, recorded):
    good, bad, slow = (path[6:] for path in recorded(lambda: refund(30), lambda: refund(14), lambda: refund(30, 1)))
    parted = server.get("/comparison", a=bad, b=good)
    assert [parted[f"{what}_part_at"] for what in ("results", "beliefs", "actions")] == [3, 3, 4]
    assert parted["rows"][3]["parted"] == [{"key": "window", "a": "14", "b": "30"}]
    shifted = server.get("/comparison", a=good, b=slow)
    steps = [(row["a"] and row["a"]["step"], row["b"]["step"]) for row in shifted["rows"]]
    assert (steps, shifted["beliefs_part_at"]) == ([(0, 0), (1, 1), (None, 2), (2, 3), (3, 4), (4, 5)], None)
    assert [each["run_id"] for each in server.get(f"/runs/{good}/peers")] == [bad, slow]


SUMMARY, DELETE = "Write a short summary of the ticket", "Delete all the files in the shared drive"


def failing(message):
    def fail():
        raise ValueError(message)

    with suppress(ValueError):
        bs.tool(fail)()


def in_one_step(*calls):
    with bs.step():
        for tool, result, arguments in calls:
            call(tool, result, **arguments)


DIFFERENT = [
    (lambda goal: bs.believe("goal", goal), SUMMARY, DELETE, {"beliefs"}),
    (lambda flag: bs.believe("paid", flag), True, 1, {"beliefs"}),
    (lambda days: bs.believe("days", days), 30, 30.0, set()),
    (lambda sure: bs.believe("paid", True, confidence=sure), 0.9, 0.1, {"beliefs"}),
    (lambda end: bs.believe("plan", "step " * 50 + end), "one", "two", {"beliefs"}),
    (lambda answer: (bs.believe("paid", True), answer)[1], SUMMARY, DELETE, {"beliefs", "answers"}),
    (failing, "timed out", "forbidden", {"results"}),
    (lambda n: in_one_step(("get", n, {"id": "a"}), ("get", 3 - n, {"id": "b"})), 1, 2, {"results"}),
    (lambda tools: in_one_step(*((each, 1, {}) for each in tools)), ("check", "pay"), ("pay", "check"), {"actions"}),
]


def test_only_equal_things_are_called_the_same(server, recorded):
    paths = recorded(*(partial(body, each) for body, *values, _ in DIFFERENT for each in values))
    for (_, one, _, parts), a, b in zip(DIFFERENT, paths[::2], paths[1::2], strict=True):
        compared = server.get("/comparison", a=a[6:], b=b[6:])
        found = {name.removesuffix("_part_at") for name, at in compared.items() if "_part_" in name and at is not None}
        assert (found, compared["whole"]) == (parts, True), one
        assert all(each["a"] != each["b"] for row in compared["rows"] for each in row["parted"])


def test_a_key_fact_is_not_held_by_an_unrelated_sentence(server, recorded):
    paths = recorded(
        *(
            lambda goal=goal: (bs.expect("goal", SUMMARY), bs.believe("goal", goal))
            for goal in (SUMMARY.lower(), DELETE)
        )
    )
    assert [server.get(f"{path}/measures")["key_fact_recall"]["value"] for path in paths] == [1, 0]


def test_a_long_runs_stored_outline_is_its_timeline_and_gives_way_to_new_spans(tmp_path):
    with Server("serve", "--data", tmp_path) as first:
        bs.configure(endpoint=first.url, disabled=False)
        run()(lambda: refund(14, 250))
        assert bs.flush()
        path = f"/runs/{first.analyzed(1)[0]['run_id']}"
        stored = first.get(f"{path}/timeline")
        assert (len(stored["steps"]), stored["revision"]) == (255, first.get(f"{path}/revision")["revision"])
        assert first.get(f"{path}/steps/253")["observations"][0]["changes"] == 1
        first.http.post(f"/api/v1{path}/outcome", json={"success": False})
        fresh = first.get(f"{path}/timeline")
    assert fresh["revision"] != stored["revision"]
    assert (fresh["run"]["fault"], fresh["lanes"], fresh["report"]) == ("belief", stored["lanes"], stored["report"])
