"""An agent under both the SDK and another instrumentation, here Pydantic AI's own."""

import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, InstrumentationSettings

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from beliefscope.collector.cli.saved import SavedRuns
from beliefscope.collector.foreign import runs_of
from beliefscope.collector.ingest.decoding import Decoded, from_protobuf
from beliefscope.collector.ingest.rows import rows_of
from beliefscope.sdk import _offline
from support.integrations import calls_of, replies_of
from support.project.helpdesk import INSTRUCTIONS, REQUEST, TOOLS
from support.saved import otlp_json
from support.scenario import ANSWER, CALLED, TOP_FINDING, top_finding


class Traced:
    def __init__(self):
        self.provider, self._exported = TracerProvider(), InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self._exported))

    def agent(self, name, tools=TOOLS, **settings):
        agent = Agent("openai-chat:scripted", name=name, instructions=INSTRUCTIONS, tools=list(tools.values()))
        agent.instrument = InstrumentationSettings(tracer_provider=self.provider, **settings)
        return agent

    def request(self):
        return encode_spans(self._exported.get_finished_spans())

    def rows(self):
        return rows_of(Decoded(self.request()))


@pytest.fixture
def traced(model, monkeypatch):
    monkeypatch.setattr(_offline, "tool_names", set())  # other tests have decorated tools of these names
    return Traced()


def decorated(agent):
    return bs.agent(name="support")(lambda request: agent.run_sync(request).output)


WAYS = {
    "instrument": lambda traced: bs.instrument(traced.agent("support")).run_sync,
    "decorators": lambda traced: decorated(traced.agent("a", {name: bs.tool(tool) for name, tool in TOOLS.items()})),
    "the agent's decorator alone": lambda traced: decorated(traced.agent("a")),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_is_one_run_whichever_span_comes_first(received, traced, way):
    WAYS[way](traced)(REQUEST)
    run, rows = received.run(), traced.rows()
    assert (sorted(call.tool for call in calls_of(run)), replies_of(run)) == (sorted(CALLED), [ANSWER])
    assert top_finding(received.reports()[0]) == TOP_FINDING
    assert len(rows) == 9
    assert [runs_of("trace", some) for some in [rows, *([row] for row in rows)]] == [[]] * 10


@pytest.mark.parametrize("where", ["beside it", "in its tool", "after its tool"])
def test_an_agent_that_only_the_other_sees_is_kept(received, traced, where):
    def other():
        return traced.agent("other").run_sync(REQUEST).output

    @bs.agent(name="support")
    def serve(request):
        bs.tool(other if where == "in its tool" else lambda: "Open.")()
        other() if where == "after its tool" else None

    with traced.provider.get_tracer("web").start_as_current_span("POST /ask"):
        bs.instrument(traced.agent("first")).run_sync(REQUEST)
        serve(REQUEST)
        other() if where == "beside it" else None
    [kept] = runs_of("trace", traced.rows())
    assert (kept.identity.agent, top_finding(analyze([kept])[0])) == ("other", TOP_FINDING)
    assert [len(calls_of(run)) for run in (*received.runs(), kept)] == [4, 1, 4]


def test_spans_without_content_clear_no_run_that_has_only_them(received, traced):
    decorated(traced.agent("a", include_content=False))(REQUEST)
    assert (received.reports()[0].coverage.unchecked, runs_of("trace", traced.rows())) == ("history_cut", [])


def test_in_files_the_other_spans_stand_in_only_for_a_run_that_is_nowhere(received, traced, tmp_path):
    bs.instrument(traced.agent("support")).run_sync(REQUEST)
    own, other, run_id = tmp_path / "own.json", tmp_path / "other.json", received.run().identity.run_id
    for path, request in ((own, from_protobuf(b"".join(received.bodies)).request), (other, traced.request())):
        path.write_text(json.dumps(otlp_json(request)))

    def read(*paths, **options):
        return [run.identity.run_id == run_id for run, _ in SavedRuns(list(paths), None, None, **options).read()]

    assert [read(own, other), read(other, own), read(other), read(other, is_all=False)] == [[True], [True], [False], []]


def test_spans_that_overlap_are_not_kept_once_they_have_ended(received):
    bs.agent(lambda: None)()
    tracer = TracerProvider().get_tracer("dispatcher")
    span = tracer.start_span("job")
    for _ in range(3):
        span, before = tracer.start_span("job"), span
        before.end()
    assert span._beliefscope.outer.outer is None
    span.end()
