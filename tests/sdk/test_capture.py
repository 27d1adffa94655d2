"""Values that have broken other tracing tools."""

import datetime
import enum
import uuid
from collections import namedtuple
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

import numpy
import pytest

from beliefscope import sdk as bs
from beliefscope.schemas.wire import MAX_VALUE_SIZE
from support.tools import call, run


@dataclass
class Person:
    name: str
    friends: list = field(default_factory=list)


class Unprintable:
    def __repr__(self):
        raise RuntimeError("no")


class Colour(enum.Enum):
    RED = "red"


def recorded(received, value):
    """Passes the value through every door of the SDK, and returns the call that had it as its result."""

    @bs.agent
    def agent(request):
        bs.watch({"held": value})
        bs.believe("stated", value)
        assert call("give", value, argument=value) is value
        bs.observe(value, source="memory")
        return value

    assert agent(value) is value
    [report] = received.reports()
    assert (report.status, report.gaps, report.findings) == ("ok", [], [])
    return received.run().steps[1].calls[0]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({(1, 2): "a", 1: "b", "1": "c", None: "d"}, {"(1, 2)": "a", "1": "b", "1'": "c", "None": "d"}),
        (Unprintable(), "<Unprintable>"),
        ([float("nan"), float("-inf")], ["NaN", "-Infinity"]),
        (b"plain text", "plain text"),
        (b"\x00\xff", "<2 bytes, crc 6cdbfd72>"),
        ({3, 1, 2}, [1, 2, 3]),
        (datetime.datetime(2027, 3, 3, 9, 30), "2027-03-03T09:30:00"),
        (Decimal("1200.10"), "1200.10"),
        (numpy.array([[1.5, numpy.nan]]), [[1.5, "NaN"]]),
        ([numpy.int64(7), numpy.float32(0.5), numpy.bool_(True), numpy.str_("x")], [7, 0.5, True, "x"]),
        (numpy.datetime64("2027-03-03T00:00:00.000000001"), "2027-03-03T00:00:00.000000001"),
        ([Colour.RED, uuid.UUID(int=1)], ["red", "00000000-0000-0000-0000-000000000001"]),
        (namedtuple("Point", "x y")(1, 2), {"x": 1, "y": 2}),
        ("half a pair \ud83d", "half a pair \ufffd"),
        (2**70, 2**70),
    ],
    ids=lambda value: type(value).__name__,
)
def test_awkward_values(received, value, expected):
    assert recorded(received, value).result == expected


def test_a_dict_that_contains_itself_twice(received):
    loop = {"name": "x"}
    loop["a"] = loop["b"] = loop
    assert recorded(received, loop).result == {"name": "x", "a": "[circular]", "b": "[circular]"}


def test_dataclasses_that_all_point_at_each_other(received):
    people = [Person(f"p{number}") for number in range(12)]
    for person in people:
        person.friends = [other for other in people if other is not person]
    result = recorded(received, people[0])
    assert result.incomplete is None
    assert str(result.result).count("'name'") == 12


def test_a_shared_value_is_no_cycle(received):
    shared = {"a": 1}
    assert recorded(received, [shared, shared]).result == [shared, shared]


@pytest.mark.parametrize(
    "make",
    [
        lambda: "x" * 20_000_000,
        lambda: b"x" * 20_000_000,
        lambda: [{"n": 1}] * 2_000_000,
        lambda: numpy.zeros(2_500_000),
    ],
    ids=["text", "bytes", "list", "array"],
)
def test_a_20_mb_result_is_cut_and_marked(received, make):
    result = recorded(received, make())
    assert result.incomplete == "cut"
    assert "[cut: " in str(result.result)
    assert len(str(result.result)) < 2 * MAX_VALUE_SIZE


def test_deep_nesting_and_huge_integers_are_cut(received):
    deep = [10**400_000]
    for _ in range(5000):
        deep = [deep]
    assert recorded(received, [10**5000, deep]).incomplete == "cut"


def test_iterators_are_not_consumed_and_properties_not_run(received):
    class Lazy:
        def __init__(self):
            self.shown = 1

        @property
        def costly(self):
            pytest.fail("a property was run")

    rows = iter([1, 2])
    assert recorded(received, [rows, Lazy()]).result == ["<list_iterator>", {"shown": 1}]
    assert list(rows) == [1, 2]
    run()(lambda: call("give", Lazy()))
    assert received.runs()[1].steps[1].calls[0].incomplete == "opaque"


def test_a_mapping_with_code_of_its_own_is_not_read(received):
    class Remote(Mapping):
        __len__, __iter__ = lambda self: 1, lambda self: iter("a")

        def __getitem__(self, key):
            pytest.fail("an entry was fetched")

    assert recorded(received, Remote()).incomplete == "opaque"


def test_a_result_is_recorded_as_it_was_when_returned(received):
    @run()
    def _():
        call("fetch", {"items": [1]})["items"].append(2)

    assert received.run().steps[1].calls[0].result == {"items": [1]}


def test_an_exception_whose_str_raises(received):
    class Odd(Exception):
        def __str__(self):
            raise RuntimeError

    with pytest.raises(Odd):

        @run()
        def _():
            raise Odd

    assert received.run().end.failure.type == "Odd"
