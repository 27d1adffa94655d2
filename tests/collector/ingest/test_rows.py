"""The quick paths must give what the standard library gives, since stored text is matched on and read again."""

import json

from hypothesis import example, given
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.wire_schema import read_attributes
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.text import loaded, parsed
from beliefscope.schemas.wire import MAX_DEPTH

texts = st.text('a"\\/\n\x00\x7fé\u2028\U0001f600[{')
scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | texts


def nested(leaves):
    return st.recursive(leaves, lambda each: st.lists(each) | st.dictionaries(texts, each), max_leaves=8)


def put(held, value):
    if isinstance(value, list):
        held.array_value.SetInParent()
        for item in value:
            put(held.array_value.values.add(), item)
    elif isinstance(value, dict):
        held.kvlist_value.SetInParent()
        for key, item in value.items():
            put(held.kvlist_value.values.add(key=key).value, item)
    elif value is not None:
        setattr(held, {bool: "bool", int: "int", float: "double", str: "string"}[type(value)] + "_value", value)


@given(nested(scalars | st.floats(allow_nan=False, allow_infinity=False)))
@example([0, 0.0, -0.0, False, "", 1e-4, 9.9e-5, 1e-7, 1e15, 9999999999999998.0, 1e16, -1.5e300, 5e-324])
@example("".join(map(chr, range(0x100))) + "\u2028\U0001f600")
def test_attributes_are_stored_as_the_standard_library_writes_them(value):
    span = Span(trace_id=b"t" * 16, span_id=b"s" * 8, flags=257)
    put(span.attributes.add(key="k").value, value)
    row = row_of(span)
    assert row.attributes == json.dumps({"k": value}, ensure_ascii=False, separators=(",", ":"))
    assert row.details == '{"flags":257}'


@given(nested(scalars | st.floats() | st.integers()).map(json.dumps))
@example('["\\ud83d", "\\ud83d\\ude00", 1e999, -0, 1E2, {"a": 1, "a": 2}]')
@example("1" * 400)
@example("[" * 64 + "]" * 64)
@example("[" * 65 + "]" * 65)
@example("[" * 66 + "]" * 66)
@example("[" * 67 + "]" * 67)
def test_json_in_an_attribute_is_read_as_the_schemas_read_it(text):
    common = {attr.FORMAT: 1, attr.RUN_ID: "r", attr.AGENT_NAME: "a", attr.ROLE: "start"}
    beliefs = f'[{{"key": "k", "value": {text}}}]'
    start = read_attributes(common | {attr.REQUEST: text, attr.INHERITED: beliefs}).part(0, 0, None)
    assert repr(start.request) == repr(parsed(text))
    assert repr(start.inherited[0].value) == repr(loaded(beliefs, MAX_DEPTH + 4)[0]["value"])
