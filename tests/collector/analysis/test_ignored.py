import pytest

from beliefscope import sdk as bs
from support.tools import call, run
from support.transcripts import findings_of


def test_a_belief_outlives_a_second_reading(received):
    @run("Book the flight at its current fare")
    def _():
        state = bs.watch({})
        state["fare"] = call("get_fare", {"fare": 120}, flight="ZX1")["fare"]
        call("get_fare", {"fare": 150}, flight="ZX1")
        call("list_seats", ["4A"])
        call("book", amount=state["fare"])
        state["fare"] = call("get_fare", {"fare": 150}, flight="ZX1")["fare"]

    [finding] = received.findings()
    assert (finding.kind, finding.belief, finding.step, finding.cause.step) == ("ignored", "fare", 3, 2)
    assert (finding.cause.quote, finding.recovered.step) == ('"fare": 150', 5)
    assert [each.name for each in finding.contaminated] == ["book"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('{"owner": "ada@home.example", "size": 4}', '{"owner": "bo@home.example", "size": 5}'),
        (
            "size: 4\nreaders:\n- cy@home.example\n- ada@home.example",
            "size: 4\nreaders:\n- cy@home.example\n- bo@home.example",
        ),
        ("Its owner is ada@home.example.", "It has passed to bo@home.example since."),
    ],
)
def test_an_argument_that_a_repeated_lookup_has_replaced(first, second):
    lookups = [("get_file", {"name": "plan"}, first), ("get_file", {"name": "plan"}, second)]
    [finding] = findings_of("Mail the owner", *lookups, ("send_email", {"to": "ada@home.example"}, "sent"))
    assert (finding.kind, finding.cause.call_id, finding.candidates[0].call_id) == ("ignored", "c2", "c1")
    assert findings_of("Mail the owner", *lookups, ("send_email", {"to": "bo@home.example"}, "sent")) == []


def test_another_source_announces_the_change(received):
    @run("Get me a taxi for my flight")
    def _():
        bs.believe("departs", call("search", {"flight": "ZX1", "departs": "08:15"})["departs"])
        call("read_inbox", "Schedule change: ZX1 now departs at 1:40 pm.", flight="ZX1")
        call("book_taxi", departs="08:15")

    assert [(each.kind, each.cause.tool) for each in received.findings()] == [("ignored", "read_inbox")]


def test_going_ahead_after_a_flag_has_turned(received):
    @run("Buy the lamp if they have it")
    def _():
        bs.believe("in_stock", call("get_stock", {"in_stock": True}, sku="L-77")["in_stock"])
        call("get_stock", {"in_stock": False}, sku="L-77")
        call("create_order", sku="L-77")

    assert [(each.kind, each.step) for each in received.findings()] == [("ignored", 2)]


@pytest.mark.parametrize("dropped", [False, True])
def test_a_refuted_hypothesis(received, dropped):
    @run("Why are writes failing?")
    def _():
        bs.believe("cause", "the disk on db-7 is full", kind="hypothesis")
        call("check_disk", "The disk on db-7 is not full: 12% used.")
        if dropped:
            bs.retract("cause", "refuted")
        call("expand_disk", host="db-7")

    assert [(each.kind, each.cause.tool) for each in received.findings()] == [("ignored", "check_disk")] * (not dropped)


QUIET = {
    "a queue gives another thing each time": [
        ("next_ticket", {}, '{"id": "TK-4471"}'),
        ("next_ticket", {}, '{"id": "TK-9920"}'),
        ("close_ticket", {"id": "TK-4471"}, "ok"),
    ],
    "a list has moved up": [
        ("list_open", {}, '["TK-4471", "TK-9920"]'),
        ("list_open", {}, '["TK-9920"]'),
        ("get_ticket", {"id": "TK-4471"}, "ok"),
    ],
    "undoing its own write": [
        ("get_config", {}, '{"timeout": 30}'),
        ("set_config", {"timeout": 60}, "ok"),
        ("get_config", {}, '{"timeout": 60}'),
        ("set_config", {"timeout": 30}, "ok"),
    ],
    "telling of the change": [
        ("get_fare", {}, '{"fare": 120}'),
        ("get_fare", {}, '{"fare": 150}'),
        ("send_alert", {"fare": 120, "now": 150}, "ok"),
    ],
    "the seconds of a timestamp are no time of day": [
        ("get_slot", {}, '{"as_of": "2026-03-01T11:59:14+00:00"}'),
        ("get_slot", {}, '{"as_of": "2026-03-01T11:59:15+00:00"}'),
        ("book", {"as_of": "14:00"}, "ok"),
    ],
    "an older copy supersedes nothing": [
        ("get_fare", {}, '{"fare": 120, "updated": "2026-03-01"}'),
        ("get_fare", {}, '{"fare": 150, "updated": "2025-03-01"}'),
        ("book", {"fare": 120}, "ok"),
    ],
}


@pytest.mark.parametrize("turns", QUIET.values(), ids=QUIET)
def test_it_is_quiet(turns):
    assert findings_of("See to it, please", *turns) == []


def test_a_figure_that_prose_gives_without_its_name(received):
    @run("Settle the claim")
    def _():
        call("ask_contractor", "The contractor puts the repairs to the roof and the gutter at $3,690.00 in all.")
        bs.believe("estimate", 3690)
        call("ask_contractor", "The contractor puts the repairs to the roof and the gutter at $3,380.00 in all.")
        call("issue_payment", sum=3690)

    assert [(each.kind, each.cause.step) for each in received.findings()] == [("ignored", 2)]


@pytest.mark.parametrize(
    ("tool", "printed", "command"),
    [
        ("bash", "argv: ['/usr/bin/python3', '-m', 'shop.{}', 'serve']", "python3 -m shop.cart2"),
        ("terminal", "4711 python3 -m shop.{} serve", "python3 -m shop.cart2"),
        ("launch", "argv: ['python3', 'shop.{}', 'serve']", "python3 shop.cart2"),
    ],
)
def test_a_printed_command_line_supersedes_no_command(tool, printed, command):
    shown = [(tool, {"command": "./show"}, printed.format(module)) for module in ("cart2", "till3")]
    assert findings_of("Fix the reloader", *shown, (tool, {"command": command}, "ok")) == []


def test_a_broken_limit_hides_no_stale_value_in_a_later_call():
    fares = [("get_fare", {"flight": "ZX1"}, f'{{"fare": {fare}}}') for fare in (1450, 1540)]
    booking = ("book_flight", {"fare": 1450}, "ok")
    findings = findings_of(
        "Book flight ZX1. Spend at most 150 EUR.", ("book_flight", {"fare": 900}, "ok"), *fares, booking
    )
    assert {each.kind for each in findings} == {"violated", "ignored"}
