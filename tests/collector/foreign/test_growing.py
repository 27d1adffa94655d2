"""A translation that is given a trace's spans as they come."""

from beliefscope.collector.foreign import Translation, may_be_lone_call
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.masking import without_mark
from support import scenario
from support.genai_spans import Tracer, traced


def test_its_rows_are_those_that_the_run_would_be_sent_as():
    tracer = traced(scenario.messages())
    translation = Translation("default", tracer.trace.hex())
    translation.add(map(row_of, tracer.spans))
    rows = translation.changed_rows(is_settled=False, imported=False)
    sent = [row_of(span)._replace(trace_id=rows[0].trace_id) for span in spans_of(tracer.runs()[0], "")]
    assert sorted(row._replace(attributes=without_mark(row.attributes)) for row in rows) == sorted(sent)
    assert translation.is_over and not translation.changed_rows(is_settled=True, imported=False)


def test_a_model_call_with_no_span_around_it_gives_its_links():
    (tracer := Tracer()).play(scenario.messages(), None, tool_spans=False)
    threads = set()
    for row in map(row_of, tracer.spans):
        (translation := Translation("default", row.trace_id)).add([row])
        started, links = translation.lone_call()
        assert may_be_lone_call(row) and started == row.started_at
        threads.add(links.thread)
    assert len(threads) == 1
    assert not any(may_be_lone_call(row_of(span)) for span in traced(scenario.messages()).spans)
