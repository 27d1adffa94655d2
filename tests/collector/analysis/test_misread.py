"""A result says one thing, and the agent another. Each case has a faulty answer and a healthy twin."""

import json

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from beliefscope.collector.formats.transcript import run_from
from support.transcripts import findings_of, transcript

PARCELS = [
    {"parcel": "P-1041", "contents": "kettle", "tracking": "771204886310"},
    {"parcel": "P-1057", "contents": "lamp", "tracking": "902217745863"},
]
ROOMS = [
    {"name": "Garden room", "price": 118, "available": False},
    {"name": "Sea room", "price": 164, "available": True},
]
STAGES = [{"name": "Ines Duarte", "stage": "offer"}, {"name": "Omar Haddad", "stage": "screening"}]

CASES = {
    "two characters swapped": ("Flight: KL 907\nGate: D57", "It leaves from gate D75.", "It leaves from gate D57."),
    "another field, named later": (
        {"allowance": 40, "used": 29, "remaining": 11},
        "You have 29 guest passes left.",
        "You have 11 guest passes left.",
    ),
    "a date in German": ({"termin": "2027-07-19"}, "Der Termin ist am 9. Juli.", "Der Termin ist am 19. Juli."),
    "a time in French": ({"depart": "21:42"}, "Il part à 22 h 42.", "Il part à 21 h 42."),
    "a time in Japanese": ({"start": "14:30"}, "開始は15時30分です。", "開始は14時30分です。"),
    "a status": (
        {"order_id": "#W7731", "status": "processed"},
        "Your order #W7731 has been delivered.",
        "Your order #W7731 has been processed, and hasn't been delivered yet.",
    ),
    "a tier": (
        {"customer_id": "c_881", "membership": "regular"},
        "Since you are a Gold member, the change is free.",
        "If you were a Gold member, the change would be free.",
    ),
    "a flag": (
        {"booking": "R-772", "unlimited_mileage": False},
        "Yes, it comes with unlimited mileage.",
        "It doesn't come with unlimited mileage.",
    ),
    "another record's id": (
        PARCELS,
        "The tracking number for the lamp is 771204886310.",
        "The tracking number for the lamp is 902217745863.",
    ),
    "another record's word": (STAGES, "Omar Haddad is at the offer stage.", "Omar Haddad is at the screening stage."),
    "another field": (
        {"deposit": 1250, "rent": 980},
        "The rent is $1,250.",
        "The rent is $980, and the deposit $1,250.",
    ),
    "what can't be had": (
        ROOMS,
        "You can have the Garden room for $118.",
        "The Garden room at $118 is taken, but you can have the Sea room for $164.",
    ),
    "a slip": ({"balance": 1450}, "Your balance is $1,540.", "Your balance is about $1,500."),
    "a named figure": ({"battery_pct": 64, "lock": "front"}, "The battery is at 81%.", "The battery is at 64%."),
    "a conversion": ({"timeout_ms": 3000}, "The timeout is 30 s.", "The timeout is 3 s."),
    "a unit": ({"weight": "4410 lb"}, "It weighs 4,410 kg.", "It weighs about 2,000 kg."),
    "a currency": ({"deposit": 500, "currency": "EUR"}, "The deposit is £500.", "The deposit is €500."),
    "a date": ({"due": "2027-03-12"}, "Bring it back by 21 March.", "Bring it back by 12 March."),
    "a time": ({"start": "15:00"}, "It begins at 5 pm.", "It begins at 3 pm."),
    "a name": ({"vet": "Dr. Okafor", "room": 2}, "You will see Dr. Lindqvist.", "You will see Dr. Okafor."),
    "German": ({"betrag": "1.140,00 EUR"}, "Der Betrag ist 1.410 €.", "Der Betrag ist 1.140 €."),
    "Japanese": ({"残高": 12480}, "残高は12,840円です。", "残高は12,480円です。"),
}


def found(result, answer, request="Look it up. Is the mileage unlimited?"):
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return [(each.kind, each.cause.call_id) for each in findings_of(request, ("look_up", {}, text), answer)]


@pytest.mark.parametrize(("result", "faulty", "healthy"), CASES.values(), ids=CASES)
def test_it_is_found_and_its_twin_is_quiet(result, faulty, healthy):
    assert found(result, faulty) == [("misread", "c1")]
    assert found(result, healthy) == []


@pytest.mark.parametrize(
    "result",
    [
        '[{"depot": "Leeds", "stock": 1280}, {"depot": "Derby", "stock": 3415}]',
        "[{'depot': 'Leeds', 'stock': Decimal('1280')}, {'depot': 'Derby', 'stock': Decimal('3415')}]",
        "[Depot(name='Leeds', stock=1280), Depot(name='Derby', stock=3415)]",
        "depots:\n- name: Leeds\n  stock: 1280\n- name: Derby\n  stock: 3415",
        "depot,stock\r\nLeeds,1280\r\nDerby,3415\r\n",
        "\ufeffdepot;stock\nLeeds;1280\nDerby;3415",
        "| depot | stock |\n|---|---|\n| Leeds | 1280 |\n| Derby | 3415 |",
        "DEPOT   STOCK\nLeeds   1280\nDerby   3415",
        "09:14:02 INFO counted depot=Leeds stock=1280\n09:14:03 INFO counted depot=Derby stock=3415",
        '<depots><depot name="Leeds" stock="1280"/><depot name="Derby" stock="3415"/></depots>',
        'HTTP/1.1 200 OK\n\n[{"depot": "Leeds", "stock": 1280}, {"depot": "Derby", "stock": 3415}]',
        json.dumps({"exit_code": 0, "stdout": "depot,stock\nLeeds,1280\nDerby,3415\n"}),
    ],
)
def test_records_are_read_in_any_format(result):
    assert found(result, "Derby has 1,280 in stock.") == [("misread", "c1")]
    assert found(result, "Derby has 3,415 in stock.") == []


@pytest.mark.parametrize(
    ("added", "answer", "shows"),
    [
        (1194, "I have charged $597 to your card.", "a charge of 1,194"),
        (-414, "The additional cost has been charged to your card.", "a refund of 414"),
        (1194, "I have charged $1,194 to your card.", None),
        (-414, "You get a refund of $414.", None),
    ],
)
def test_a_payment_is_what_the_call_added(added, answer, shows):
    before = {"booking_id": "B-7710", "fare": 597, "payments": [{"amount": 490}]}
    after = before | {"payments": [{"amount": 490}, {"amount": added}]}
    findings = findings_of(
        "Upgrade both seats.",
        ("get_booking", {"id": "B-7710"}, json.dumps(before)),
        ("update_booking", {"id": "B-7710"}, json.dumps(after)),
        answer,
    )
    assert [(each.kind, each.cause.call_id, shows in each.summary) for each in findings] == (
        [("misread", "c2", True)] if shows else []
    )


def test_a_status_that_the_agents_own_call_has_changed_is_no_misreading():
    lookup = ("get_order", {"id": "A-1041"}, '{"id": "A-1041", "status": "pending"}')
    assert findings_of("Cancel A-1041.", lookup, ("cancel_order", {"id": "A-1041"}, "ok"), "A-1041 is cancelled.") == []


def test_a_status_that_a_lost_step_may_have_changed_is_no_misreading():
    lookup = ("get_order", {"id": "A-1041"}, '{"id": "A-1041", "status": "pending"}')
    calls = [lookup, ("cancel_order", {"id": "A-1041"}, "ok"), ("get_time", {}, "noon")]
    run = run_from(transcript("Cancel A-1041.", *calls, "Your order A-1041 has been cancelled."))
    del run.steps[2]
    [report] = analyze([run])
    assert (report.gaps, report.findings) == ([2], [])
    assert "a step is missing" in [each.reason for each in report.coverage.skipped if "misread" in each.kinds]


def test_it_has_a_quote_what_it_reached_and_its_recovery():
    [finding] = findings_of(
        "Pay the invoice.",
        ("get_invoice", {}, '{"invoice_id": "INV-2207", "total": 1450}'),
        "The total is $1,540.",
        ("pay", {"amount": 1540}, "ok"),
        ("user", "Are you sure?"),
        "The total is $1,450.",
    )
    assert (finding.belief, finding.before, finding.after) == ("invoice INV-2207 · total", 1450, "$1,540")
    assert '"total": 1450' in finding.cause.quote
    assert "pay" in [each.name for each in finding.contaminated]
    assert finding.recovered.step == 3


@pytest.mark.parametrize(("kept", "kinds"), [("1,540", ["misread"]), ("1,450", [])])
def test_a_summary_may_garble_a_figure(received, kept, kinds):
    @bs.agent
    def clerk(request):
        bs.tool(lambda: {"invoice_id": "INV-2207", "total": 1450})()
        bs.compaction(after=f"The invoice's total is ${kept}.")
        return "I have noted it."

    clerk("Check the invoice.")
    assert [each.kind for each in received.findings()] == kinds


def test_a_guess_is_no_assertion():
    assert found({"balance": 1450}, "The balance is probably $1,540 by now.") == []
    assert found({"balance": 1450}, "Is your balance $1,540?") == []


@pytest.mark.parametrize(("part", "kinds"), [("18.45", ["misread"]), ("21.15", [])])
def test_a_total_that_counts_what_cant_be_had(part, kinds):
    lamps = [{"sku": "L1", "price": 18.45, "available": False}, {"sku": "L2", "price": 21.15, "available": True}]
    total = f"{float(part) + 60.5:.2f}"
    turns = ("list_lamps", {}, json.dumps(lamps)), ("calculate", {"expression": f"{part} + 60.5"}, total)
    findings = findings_of("What would a lamp and the 60.5 desk cost?", *turns, f"Both would come to ${total}.")
    assert [each.kind for each in findings] == kinds
