"""A figure that the others don't give. Each case has a faulty answer and a healthy twin."""

import json

import pytest

from support.transcripts import findings_of

SIZES = {
    "name": "Raincoat",
    "variants": [{"size": size, "available": size not in (36, 44)} for size in range(34, 58, 2)],
}
LINES = "item,cost\nTiles,2850\nGrout,1960\nGlue,1710"
HOTELS = [{"name": "Casa Belém", "price": 387}, {"name": "Alcântara Inn", "price": 354}]
TRIPS = [
    [{"train": "T11", "fare": 105}, {"train": "T32", "fare": 190}],
    [{"train": "T27", "fare": 112}, {"train": "T39", "fare": 104}],
]

CASES = {
    "a date counted forward": (
        {"issued": "2027-03-02", "terms_days": 45},
        "It is due 45 days later, on 6 April.",
        "It is due 45 days later, on 16 April.",
    ),
    "a share out by ten": (
        {"sent": 2400, "bounced": 72},
        "72 of 2,400 bounced, or 30%.",
        "72 of 2,400 bounced, or 3%.",
    ),
    "dots that group digits": (
        "caja A: 1250 kg\ncaja B: 2300 kg",
        "Los pesos de las cajas son:\n- A: 1.250 kg\n- B: 2.300 kg\n\nEn total son 3.750 kg.",
        "Los pesos de las cajas son:\n- A: 1.250 kg\n- B: 2.300 kg\n\nEn total son 3.550 kg.",
    ),
    "a count": (SIZES, "There are 11 available options.", "There are 10 available options."),
    "a total": (LINES, "The total is $6,720.", "The total is $6,520."),
    "a list's total": (
        LINES,
        "- Tiles: $2,850\n- Grout: $1,960\n\nTotal: $4,710",
        "- Tiles: $2,850\n- Grout: $1,960\n\nTotal: $4,810",
    ),
    "a difference": (
        {"bought": 250, "assigned": 212},
        "48 are left: 212 of 250 are assigned.",
        "38 are left: 212 of 250 are assigned.",
    ),
    "a product": ({"rate": 47}, "At $47 a day, five days cost $245.", "At $47 a day, five days cost $235."),
    "a percentage": (
        {"august": 1200, "september": 1500},
        "Signups rose 20%, from 1,200 to 1,500.",
        "Signups rose 25%, from 1,200 to 1,500.",
    ),
    "a mean": ("day,orders\nMon,118\nTue,131\nWed,126", "The average is 135 orders.", "The average is 125 orders."),
    "a span": (
        {"fired": "02:47", "resolved": "04:12"},
        "It lasted 45 minutes, from 02:47 to 04:12.",
        "It lasted 85 minutes, from 02:47 to 04:12.",
    ),
    "the cheapest": (HOTELS, "The cheapest is Casa Belém at €387.", "The cheapest is Alcântara Inn at €354."),
    "the cheapest in parts": (
        TRIPS,
        "The cheapest way is:\n- T11 for $105\n- T32 for $190",
        "The cheapest way is:\n- T27 for $112\n- T39 for $104",
    ),
    "an age": (
        {"booked_at": "2027-05-12T04:19:15"},
        "It was booked on May 12, which is within the 24-hour window.",
        "It was booked on May 12, which is not within the 24-hour window.",
    ),
    "Chinese": ("设备,度\n空调,98.4\n热水器,56.3\n冰箱,32.2", "一共用了196.9度电。", "一共用了186.9度电。"),
    "French": (LINES, "Cela fait 6 720 € au total.", "Cela fait 6 520 € au total."),
}


def found(result, answer, request="Today is 15 May 2027. Work it out."):
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return [(each.kind, each.cause.call_id) for each in findings_of(request, ("look_up", {}, text), answer)]


@pytest.mark.parametrize(("result", "faulty", "healthy"), CASES.values(), ids=CASES)
def test_it_is_found_and_its_twin_is_quiet(result, faulty, healthy):
    assert found(result, faulty) == [("miscomputed", "c1")]
    assert found(result, healthy) == []


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        ({"loan": 300000, "rate_pct": 6.5}, "You pay $1,896 a month, or $382,633 in interest over 30 years."),
        ({"net": 2450, "vat_pct": 19}, "With tax the total is €2,915.50."),
        (LINES, "Without the glue, the total is $4,810."),
        ([{"subject": "Reset"}, {"subject": "Reset again"}, {"subject": "Lunch"}], "I found two results about it."),
        ([HOTELS[0], HOTELS[1] | {"available": False}], "The cheapest is Casa Belém at €387."),
        ([HOTELS[0] | {"pool": True}, HOTELS[1] | {"pool": False}], "The cheapest with a pool is Casa Belém at €387."),
    ],
)
def test_harder_sums_and_narrower_choices_are_left_alone(result, answer):
    assert found(result, answer) == []


def test_a_total_that_a_later_call_refuses():
    [finding] = findings_of(
        "Book both legs.",
        ("get_fares", {}, '[{"leg": "out", "fare": 152}, {"leg": "back", "fare": 103}]'),
        "The total is $255.",
        ("book", {"amount": 255}, "Error: the total is 305, but 255 was paid"),
    )
    assert (finding.kind, finding.step, finding.cause.call_id, finding.before) == ("miscomputed", 1, "c3", 305)


@pytest.mark.parametrize(("moved", "kinds"), [(-414, ["miscomputed"]), (146, []), (292, [])])
def test_a_quote_that_the_payment_doesnt_bear_out(moved, kinds):
    booking = {"booking_id": "B-7710", "new_fare": 146, "payments": [{"amount": 1134}]}
    changed = booking | {"payments": [{"amount": 1134}, {"amount": moved}]}
    findings = findings_of(
        "Move both of us to the direct train.",
        ("get_booking", {}, json.dumps(booking)),
        "The price difference is $146 each.",
        ("user", "Go ahead."),
        ("update_booking", {}, json.dumps(changed)),
        "The new fare is $146.",
    )
    assert [each.kind for each in findings] == kinds
