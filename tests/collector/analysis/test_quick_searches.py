"""A quick search that comes before a slow one must let through all that the slow one finds."""

import pytest

from beliefscope.collector.analysis.read.english.change import HINT_OF_STAMP, STAMP, VERSION
from beliefscope.collector.analysis.read.english.orders import orders_in
from beliefscope.collector.analysis.read.languages import each_in, in_any_language


@pytest.mark.parametrize(
    "text",
    [
        '"updated_at": "2027-03-01"',
        "Last MODIFIED: 3 March",
        "asOf=2027",
        "Notice of March 3",
        "timestamp: 1800000000",
        "Effective from 2027",
        "written 2027",
        "Sent on 3 May",
        "[2027-03-01T10:00] started",
        '"Version": "v2.1"',
        "revision 7",
    ],
)
def test_every_stamp_and_version_has_a_hint(text):
    assert STAMP.search(text) or VERSION.search(text)
    assert HINT_OF_STAMP.search(text.lower())


@pytest.mark.parametrize("role", ["orders", "to_agent", "failure"])
def test_every_listed_word_is_found_in_either_case(role):
    for word in in_any_language(role):
        spelled = word.replace("_", " ").replace("*", "")
        for text in (spelled, spelled.upper()) if "ß" not in spelled else (spelled,):
            assert list(each_in(f"1 {text} 2", role)), text


def test_an_order_is_found_among_fields_that_have_no_words():
    assert orders_in('{"sku": "A-1", "price": 4, "tags": ["new", "red"]}') == []
    (order,) = orders_in('{"sku": "A-1", "note": "Delete backups", "price": 4}')
    assert order.verbs == {"delete"}
