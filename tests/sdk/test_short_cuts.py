"""Each quick path gives what the general one, or a library, does."""

from unittest.mock import patch

import pytest
from google.rpc.status_pb2 import Status
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from beliefscope.collector.formats.otlp import as_span
from beliefscope.schemas.belief import Belief
from beliefscope.schemas.diff import Update
from beliefscope.schemas.masking import Masker, PartMasker
from beliefscope.schemas.run import Call, Identity, Step
from beliefscope.schemas.wire import SpanContent
from beliefscope.sdk import _capture
from beliefscope.sdk._http import Answer
from beliefscope.sdk._spans import Envelope, SpanEncoder, spans_between
from beliefscope.sdk._watch import Watch
from support.server import python

NAMES = st.sampled_from(["a", "b", "a.b", "", "name", "value", "messages", "password", "x.token", "L" * 511])
TEXTS = st.sampled_from(["plain", "password", "hunter2-hunter2", "token=abcdefghijklmnop1", "sk-" + "a" * 30])
SCALARS = st.none() | st.booleans() | st.integers(0, 9) | TEXTS
ODD = st.sampled_from([float("nan"), 1.5, 2**1023, 2**1023 - 1, b"x", "x" * 262_140])


def nested(leaves, keys):
    return st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=9)


@given(nested(SCALARS | ODD, NAMES | st.just(1)), st.sampled_from([40, 120, 2**18]))
def test_the_copy_of_plain_data(value, budget):
    def captured():
        capture = _capture.Capture(budget)
        return capture.value(value), capture.left, capture.incomplete, capture.has_objects

    quickly = captured()
    with patch.object(_capture, "_MAX_PLAIN_DEPTH", 0):
        assert quickly == captured()


@given(st.dictionaries(NAMES, nested(SCALARS | ODD, NAMES)), st.sampled_from([None, "state"]))
def test_the_reading_of_plain_members(state, name):
    quick, walked = Watch(state, name).read(), Watch(state, name, exclude="no such key").read()
    assert (quick, list(quick.values)) == (walked, list(walked.values))


@given(st.lists(st.tuples(NAMES, nested(SCALARS, NAMES)), max_size=4))
def test_the_look_for_secrets(pairs):
    quick, thorough = PartMasker(Masker()), PartMasker(Masker(own_mask=lambda text: []))
    for key, value in pairs:
        for part in (Call("c", "tool", 1, value, 0, 0), Step(1, 0, 0, diff=[Update(Belief(key, 1), value)])):
            assert quick.part(part) == thorough.part(part)


VALUES = (
    st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.just("x" * 20_000)
)
TIMES = st.integers(0, 2**63)
CONTENTS = st.builds(SpanContent, st.text(), TIMES, TIMES, st.dictionaries(NAMES, VALUES), st.none() | st.text())


@settings(max_examples=15)
@given(st.lists(CONTENTS, max_size=3))
def test_the_encoding_of_spans(contents):
    envelope = Envelope(Identity("run", "agent"), Step(0, 0, 0), 2**127, 5, 7)
    encoded = SpanEncoder().encode((envelope, content) for content in contents)
    expected = [as_span(content, (2**127).to_bytes(16), (5).to_bytes(8)) for content in contents]
    for span in expected:
        span.parent_span_id, span.flags = (7).to_bytes(8), 0x100
    for request, spans in ((encoded, expected), (spans_between(encoded, 1, 2), expected[1:2])):
        [sent] = ExportTraceServiceRequest.FromString(request).resource_spans[0].scope_spans
        assert (sent.scope.name, list(sent.spans)) == ("beliefscope", spans)


@given(st.integers(0, 2**40), st.text(), st.binary(max_size=30))
def test_the_reading_of_answers(count, message, noise):
    partly = ExportTraceServiceResponse(partial_success={"rejected_spans": count, "error_message": message})
    assert Answer(200, partly.SerializeToString(), None).rejection() == (count, message)
    assert Answer(401, Status(code=16, message=message).SerializeToString(), None).reason() == message
    assert isinstance(Answer(200, noise, None).rejection()[0], int)


@pytest.mark.parametrize("page", [b"{}", b'{"partialSuccess": {}}', b"<html>Bad gateway</html>", b"OK"])
def test_an_answer_that_is_no_protobuf_rejects_nothing(page):
    assert Answer(200, page, None).rejection() == (0, "")


def test_what_is_slow_to_import_is_left_out_and_a_pool_imported_later_is_followed(received):
    program = """
import sys
from beliefscope import sdk as bs
@bs.agent
def agent():
    print({"asyncio", "multiprocessing", "google.protobuf", "opentelemetry.sdk.trace"} & set(sys.modules))
    from multiprocessing.pool import ThreadPool
    with ThreadPool(1) as pool:
        pool.map(bs.tool(abs), [1, 2])
agent()
"""
    assert python(program, received.url).stdout == "set()\n"
    assert [call.result for step in received.run().steps for call in step.calls] == [1, 2]
