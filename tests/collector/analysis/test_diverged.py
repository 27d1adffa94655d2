from beliefscope import sdk as bs
from support.tools import call, run


def hand_over(child, request="Ship the order, please", then=lambda answer: None):
    @run("Handle order A-1, please", name="planner")
    def _():
        bs.believe("order.weight", call("get_order", {"weight": 12}, order="A-1")["weight"])
        bs.believe("status", "planning")
        then(run(request, name="shipper")(child))


def weigh(order="A-1"):
    bs.believe("status", "shipping")
    bs.believe("order.weight", call("read_manifest", {"weight": 21}, order=order)["weight"])
    return {"weight": 21}


def test_two_agents_part_at_a_result(received):
    hand_over(weigh)
    parent, child = received.reports()
    [finding] = child.findings
    assert (finding.kind, finding.before, finding.after, finding.cause.tool) == ("diverged", 12, 21, "read_manifest")
    assert parent.findings == []


def test_they_part_at_the_hand_over(received):
    hand_over(lambda: bs.believe("weight", 21), "Ship the parcel, whose weight is 21")
    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.cause.step) == ("diverged", 0, 0)
    assert finding.summary.endswith("they parted at the hand-over.")


def test_one_hands_over_to_the_next_through_a_parent(received):
    @run(name="router")
    def _():
        run(name="researcher")(lambda: bs.believe("price", call("get_quote", {"price": 480})["price"]))
        run(name="buyer")(lambda: bs.believe("price", call("read_catalog", {"price": 840})["price"]))

    assert [(each.kind, each.cause.tool) for each in received.findings()] == [("diverged", "read_catalog")]


def test_it_is_quiet_when_the_parent_learns_from_the_answer(received):
    hand_over(weigh, then=lambda answer: bs.believe("order.weight", answer["weight"], source="user"))
    assert received.findings() == []


def test_it_is_quiet_about_another_thing(received):
    hand_over(lambda: weigh("B-2"))
    assert received.findings() == []


def test_a_server_compares_the_parent_with_its_hundredth_hand_over_too(server):
    bs.configure(endpoint=server.url, disabled=False)

    @run(name="dispatcher")
    def _():
        bs.believe("budget", 500, source="user")
        for number in range(105):
            run(name="one_of_many")(lambda budget=900 if number == 104 else 500: bs.believe("budget", budget))

    assert bs.flush()
    [last] = server.get("/runs", agent="one_of_many", limit=1)["runs"]
    assert [each["kind"] for each in server.report(last["run_id"])["findings"]] == ["diverged"]
