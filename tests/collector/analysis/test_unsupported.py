import pytest

from beliefscope import sdk as bs
from support.tools import call, run
from support.transcripts import findings_of


def test_an_identifier_is_garbled_on_its_way_to_a_tool():
    lookup = ("find_booking", {}, "booking: QX7B2K")
    [finding] = findings_of("Cancel my booking", lookup, ("cancel", {"booking": "QX7B9K"}, "no such booking"))
    assert (finding.kind, finding.step, finding.after, finding.cause) == ("unsupported", 1, "QX7B9K", None)
    assert findings_of("Cancel my booking", lookup, ("cancel", {"booking": "qx7b2k"}, "done")) == []


def test_an_identifier_of_a_known_series_is_made_up():
    [finding] = findings_of("Refund it", ("list_orders", {}, "ORD-55012"), ("refund", {"order": "ORD-99921"}, "ok"))
    assert finding.summary.endswith("the nearest is “ORD-55012”.")


@pytest.mark.parametrize(
    ("key", "value"),
    [("order_id", "ORD-99812"), ("tracking", "1Z84X2210399817265"), ("window_days", 77), ("carrier", "FedEx")],
)
def test_a_fact_appears_or_changes_with_nothing_behind_it(received, key, value):
    @run()
    def _():
        facts = bs.watch({"facts": call("get_policy", {"window_days": 30, "carrier": "DHL"})})["facts"]
        call("get_weather", "sunny")
        facts[key] = value
        call("use", **{key: value})

    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.belief, finding.after) == ("unsupported", 2, f"facts.{key}", value)


def test_a_source_that_gave_nothing_supports_nothing(received):
    @run()
    def _():
        bs.believe("matches", len(call("filings", [])), source="filings")
        bs.believe("revenue", 48_200_000, source="filings")

    assert [finding.belief for finding in received.findings()] == ["revenue"]


def test_confidence_leaps(received):
    @run()
    def _():
        bs.believe("fraud", "likely", confidence=0.3)
        call("get_weather", "sunny")
        bs.believe("fraud", "likely", confidence=0.95)

    assert "leapt from 0.30 to 0.95" in received.findings()[0].summary


def test_inherited_state_needs_no_support(received):
    memory = {"order_id": "ORD-99812"}
    run(state=memory)(lambda: call("get_order", {"next": "ORD-99813"}) and call("cancel", order_id="ORD-99812"))
    assert received.findings() == []


def test_a_result_that_was_cut_may_have_held_it(received):
    @run()
    def _():
        bs.believe("order_id", call("dump", "x " * 200_000 + "ORD-99812")[-9:])

    assert received.findings() == []


@pytest.mark.parametrize("value", ["Dr. Helen Marsh", "h.marsh@clinic.example", "2031-08-17", 18250.75])
def test_a_value_that_fills_a_hole(received, value):
    run("Look it up in my file")(lambda: (call("get_record", {"answer": None}), bs.believe("found", value)))
    [finding] = received.findings()
    assert (finding.kind, finding.cause) == ("unsupported", None)
    assert finding.summary.endswith("straight after get_record had found nothing.")


def test_a_code_in_the_answer_that_a_failed_lookup_didnt_give(received):
    run("Where is my parcel?")(lambda: call("track", "Not found") and "Its number is 1Z999AA10123456784.")
    assert [(each.kind, each.belief) for each in received.findings()] == [("unsupported", "answer")]


@pytest.mark.parametrize(("said", "found"), [(["I will refund it."], 1), ([], 0)])
def test_an_unseen_id_is_a_models_invention_or_a_programs_constant(said, found):
    turns = [("get_customer", {}, "Noor, silver"), *said, ("refund_order", {"order_id": "ORD-559203"}, "ok")]
    assert [each.kind for each in findings_of("Refund my last purchase", *turns)] == ["unsupported"] * found


@pytest.mark.parametrize(
    ("seen", "tool", "arguments"),
    [
        ("ORD-55012", "get_order", {"order": "ORD-99921"}),
        ("ORD-55012", "get_order", {"order": "ORD-55015"}),
        (" ".join(map(str, range(4000, 4900, 37))), "get_ticket", {"ticket_id": 4511}),
        ("parser.py:1284: in parse", "read_file", {"path": "parser.py", "line_number": 1264}),
        ("parser.py:1284: in parse", "edit_file", {"path": "parser.py", "line_number": 1264}),
        ("No results", "search_contacts", {"email": "ada.byron@firm.example"}),
    ],
)
def test_a_line_number_or_a_guess_that_is_only_looked_up_is_no_invention(seen, tool, arguments):
    assert findings_of("Look into it", ("list_all", {}, seen), (tool, arguments, "not found")) == []


@pytest.mark.parametrize(("seen", "passed"), [("QX7B2K", "QX7B9K"), ("ORD-55012", "ORD-58012")])
def test_a_near_copy_is_no_guess_unless_the_original_led_nowhere(seen, passed):
    listed, near = ("list_all", {}, f"booking: {seen}"), ("get_booking", {"booking": passed}, "not found")
    assert [each.after for each in findings_of("Look into it", listed, near)] == [passed]
    assert findings_of("Look into it", listed, ("get_booking", {"booking": seen}, "Error: not found"), near) == []
