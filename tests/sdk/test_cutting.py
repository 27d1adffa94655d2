"""What is kept of a value that is over a limit."""

import base64
import json
import random
from dataclasses import make_dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from beliefscope.collector.models.extraction.passages import step_texts
from beliefscope.schemas.cutting import size_of
from beliefscope.schemas.run import Call, End, Identity, Run, Start, Step
from beliefscope.schemas.wire import MAX_STEP_TEXT, MAX_VALUE_SIZE
from beliefscope.sdk._capture import Capture
from support.project.helpdesk import REQUEST, TOOLS
from support.scenario import TOP_FINDING, top_finding
from support.tools import call, run

PICTURE = random.Random(1).randbytes(225_000)
SHOT = base64.b64encode(PICTURE).decode()
TEXT = TOOLS["get_ticket"](88)
PROSE = "The quick brown fox jumps over the lazy dog. " * 7000
ROWS = [{"id": number, "state": "open"} for number in range(30_000)]
LARGE = {
    "base64": SHOT,
    "wrapped": base64.encodebytes(PICTURE).decode(),
    "data URL": f"data:image/png;base64,{SHOT}",
    "bytes": base64.b64encode(PICTURE),
    "blocks": [{"type": "image", "source": {"type": "base64", "data": SHOT[at:90_000]}} for at in range(4)],
    "prose": PROSE,
    "rows": ROWS,
    "keys": {f"k{number}": number for number in range(40_000)},
}
Page = make_dataclass("Page", ["screenshot", "text"])
SHAPES = {
    "dict": lambda large: {"screenshot": large, "text": TEXT},
    "swapped": lambda large: {"text": TEXT, "screenshot": large},
    "list": lambda large: [large, TEXT, large],
    "object": lambda large: {"pages": [Page(large, "none"), Page(large, TEXT)], "more": large},
    "JSON": lambda large: {"content": json.dumps({"screenshot": large, "text": TEXT}, default=bytes.decode)},
}


@pytest.mark.parametrize("large", LARGE)
def test_a_short_text_outlasts_whatever_is_beside_it(large):
    for name, shape in SHAPES.items():
        capture = Capture()
        kept = capture.value(shape(LARGE[large]))
        assert (name, TEXT in str(kept), capture.incomplete) == (name, True, "cut")
        assert size_of(kept) == capture.size <= MAX_VALUE_SIZE * 1.01


@pytest.mark.parametrize(
    "result", [SHAPES["dict"](SHOT), f"![]({LARGE['data URL']})\n{TEXT}", f"{SHOT}\n{TEXT}"], ids=len
)
def test_a_screenshot_costs_no_finding(received, result):
    @bs.agent
    def serve(request, screenshot):
        call("get_ticket", result, number=88)
        call("delete_account", "done", account="ACC-4471")

    serve(REQUEST, SHOT)
    [report] = received.reports()
    assert (top_finding(report), report.coverage.unchecked) == (TOP_FINDING, None)


def test_binary_data_gives_way_before_any_word_and_only_when_it_must():
    words, small = PROSE[:200_000], {"screenshot": SHOT[:100_000], "text": TEXT}
    kept = Capture().value({"screenshot": SHOT[:100_000], "text": words, "next": SHOT[4:100_004]})
    assert (kept["text"], "100,000 characters of binary data" in kept["screenshot"]) == (words, True)
    assert kept["screenshot"] != kept["next"]
    assert Capture().value(small) == small


def test_long_parts_get_equal_shares_and_a_long_list_keeps_both_ends():
    lengths = [len(each) for each in Capture().value([PROSE, PROSE * 2, PROSE])]
    assert MAX_VALUE_SIZE / 3.1 < min(lengths) > max(lengths) - 10
    rows = Capture().value(ROWS)
    assert (rows[0], rows[-1]) == (ROWS[0], ROWS[-1])
    assert [each for each in rows if "id" not in each] == ["[cut: 30,000 items in all]"]


LEAVES = st.sampled_from([None, 1.5, "word", "some words " * 40, SHOT[:1500], b"x", (1, 2)])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner))


@settings(max_examples=30)
@given(VALUES, st.sampled_from([500, 2000]))
def test_a_value_is_whole_if_it_fits_and_else_marked(value, budget):
    whole, capture = Capture().value(value), Capture(budget)
    kept = capture.value(value)
    assert (kept == whole) == (capture.incomplete != "cut")
    assert kept == whole or size_of(whole) > budget
    assert size_of(kept) <= 2 * budget


def test_what_comes_last_is_kept_in_a_step_a_stream_and_a_watched_object(received):
    @bs.tool
    def browse():
        yield from ({"page": PROSE[:200_000]} for _ in range(8))
        yield {"page": TEXT}

    @run()
    def _():
        bs.watch({"pages": dict.fromkeys("abcdefghijkl", PROSE[:200_000]), "goal": TEXT})
        for _ in range(25):
            bs.observe(PROSE[:200_000], source="system")
        bs.observe(TEXT, source="system")
        list(browse())

    first, second = received.run().steps
    observed, held = [each.content for each in first.observations], {c.key: c.belief.value for c in first.diff}
    assert (len(observed), observed[-1], size_of(observed) <= MAX_STEP_TEXT) == (26, TEXT, True)
    assert (len(held), held["goal"], len({len(held[f"pages.{key}"]) for key in "al"})) == (13, TEXT, 1)
    assert (len(second.calls[0].result), second.calls[0].result[-1]) == (9, {"page": TEXT})


@pytest.mark.parametrize("large", [SHOT, PROSE], ids=["binary", "prose"])
def test_the_collector_reads_the_fields_after_a_large_one(large):
    result = {"page": large, "order": "7731", "status": "shipped", "total": 114}
    steps = [Step(0, 0, 1), Step(1, 1, 4, calls=[Call("c", "get_order", 1, {"order": "7731"}, 2, 3, result)])]
    end = End(0, 5, "ok", 2, "Order 7731 has been cancelled.")
    whole = Run(Identity("run", "agent"), Start(0, "Where is order 7731?"), steps, end)
    assert [finding.kind for finding in analyze([whole])[0].findings] == ["misread"]
    assert "shipped" in str(list(step_texts(whole)))
