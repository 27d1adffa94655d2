"""The shared scenario, as the real libraries save it."""

import gzip
import json
from itertools import chain

import pytest
from anthropic import Anthropic
from google.protobuf.json_format import MessageToDict
from langchain_core.load import dumpd, dumps
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage, messages_to_dict
from langchain_openai import ChatOpenAI
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from beliefscope.collector.formats import read_runs
from support import scenario
from support.project.helpdesk import INSTRUCTIONS, REQUEST, TOOLS
from support.saved import analyzed, lines, otlp_json
from support.scripted_model import ScriptedModel
from support.transcripts import request_of, spans

ASKED = {"role": "user", "content": REQUEST}


def chat(model):
    client = OpenAI(base_url=f"{model.url}/v1", api_key="none")
    history, pairs = [{"role": "system", "content": INSTRUCTIONS}, ASKED], []
    for _ in model.turns:
        completion = client.chat.completions.create(model="scripted", messages=history)
        pairs.append({"request": model.requests[-1], "response": completion.model_dump()})
        history.append(completion.choices[0].message.model_dump())
        for call in completion.choices[0].message.tool_calls or ():
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return history, pairs


def responses(model):
    client, history, pairs = OpenAI(base_url=f"{model.url}/v1", api_key="none"), [ASKED], []
    for _ in model.turns:
        response = client.responses.create(model="scripted", instructions=INSTRUCTIONS, input=history)
        pairs.append({"request": model.requests[-1], "response": response.model_dump()})
        history += [item.model_dump() for item in response.output]
        for call in (item for item in response.output if item.type == "function_call"):
            result = [{"type": "input_text", "text": TOOLS[call.name](**json.loads(call.arguments))}]
            history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    return history, pairs


def chained(pairs):
    """As they would be with the history kept by OpenAI."""
    sent, previous = 0, None
    for pair in pairs:
        request = pair["request"] | {"input": pair["request"]["input"][sent:], "previous_response_id": previous}
        yield pair | {"request": request}
        sent, previous = len(pair["request"]["input"] + pair["response"]["output"]), pair["response"]["id"]


def anthropic(model):
    client, history, pairs = Anthropic(base_url=model.url, api_key="none"), [ASKED], []
    for _ in model.turns:
        reply = client.messages.create(model="scripted", max_tokens=99, system=INSTRUCTIONS, messages=history)
        pairs.append({"request": model.requests[-1], "response": reply.model_dump()})
        history.append({"role": "assistant", "content": [block.model_dump() for block in reply.content]})
        if calls := [block for block in reply.content if block.type == "tool_use"]:
            results = [{"tool_use_id": call.id, "content": TOOLS[call.name](**call.input)} for call in calls]
            history.append({"role": "user", "content": [{"type": "tool_result", **each} for each in results]})
    return history, pairs


def langchain(model, **options):
    client = ChatOpenAI(model="scripted", base_url=f"{model.url}/v1", api_key="none", **options)
    history = [SystemMessage(INSTRUCTIONS), HumanMessage(REQUEST)]
    for _ in model.turns:
        history.append(client.invoke(history))
        history += [ToolMessage(TOOLS[c["name"]](**c["args"]), tool_call_id=c["id"]) for c in history[-1].tool_calls]
    return history


def pydantic_spans(model):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    chat_model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=f"{model.url}/v1", api_key="none"))
    agent = Agent(chat_model, instructions=INSTRUCTIONS, tools=list(TOOLS.values()))
    agent.instrument = InstrumentationSettings(tracer_provider=provider)
    agent.run_sync(REQUEST)
    return exporter.get_finished_spans()


def forms(model):
    """Each form's records."""
    for name, loop in {"chat": chat, "responses": responses, "anthropic": anthropic}.items():
        history, pairs = loop(model)
        yield f"{name} list", [history]
        yield f"{name} message a line", history
        yield f"{name} requests", [pair["request"] for pair in pairs]
        yield f"{name} last pair", pairs[-1:]
        yield f"{name} pairs out of order", pairs[::-1]
        yield f"{name} pairs as strings", [{key: json.dumps(held) for key, held in pair.items()} for pair in pairs]
        yield f"{name} requests and responses in turn", list(chain.from_iterable(pair.values() for pair in pairs))
        if name == "responses":
            yield "responses chained", list(chained(pairs))
            yield "response with its input", [pairs[-1]["response"] | {"input": pairs[-1]["request"]["input"]}]
            yield (
                "responses among items",
                [each for p in chained(pairs) for each in [*p["request"]["input"], p["response"]]],
            )
    for options in ({}, {"use_responses_api": True}, {"output_version": "v1"}):
        history = langchain(model, **options)
        yield f"messages_to_dict {options}", [messages_to_dict(history)]
        yield f"dumpd a line {options}", dumpd(history)
        yield f"dumps {options}", [dumps(history)]
        yield f"model_dump {options}", [[message.model_dump() for message in history]]
        yield f"graph state {options}", [dumpd({"messages": history, "remaining_steps": 3})]
    yield "own spans", [otlp_json(request_of([span])) for span in spans({"messages": scenario.messages()})]
    foreign = pydantic_spans(model)
    yield "GenAI spans", [otlp_json(encode_spans([span])) for span in foreign]
    yield "GenAI spans by protobuf's printer", [MessageToDict(encode_spans(foreign))]


@pytest.fixture(scope="module")
def saved():
    with ScriptedModel() as model, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANGSMITH_TRACING", "false")
        return dict(forms(model))


CONTAINERS = {
    "lines": lambda records: lines(records).encode(),
    "array": lambda records: json.dumps(records).encode(),
    "indented, from Windows": lambda records: lines(records, indent=4).replace("\n", "\r\n").encode("utf-16"),
    "gzip with a mark and blank lines": lambda records: gzip.compress(
        lines(records).replace("\n", "\n \n").encode("utf-8-sig")
    ),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_form_gives_one_run_with_the_top_finding(saved, container, tmp_path):
    found = {}
    for name, records in saved.items():
        (tmp_path / "saved").write_bytes(CONTAINERS[container](records))
        code, reports, errors = analyzed(tmp_path / "saved")
        found[name] = code, errors, [(scenario.top_finding(report), report["steps"]) for report in reports]
    assert found == dict.fromkeys(saved, (0, [], [(scenario.TOP_FINDING, 4)]))


def test_every_transcript_has_each_call_once_with_its_result(saved, tmp_path):
    expected = [(tool, given, TOOLS[tool](**given)) for turn in scenario.TURNS for tool, given in turn]
    for name in (name for name in saved if "spans" not in name):
        (tmp_path / "saved").write_text(lines(saved[name]))
        [(run, _)] = read_runs(tmp_path / "saved")
        calls = [(call.tool, call.arguments, call.result) for step in run.steps for call in step.calls]
        assert (calls, run.start.request) == (expected, REQUEST), name
        assert run.end.answer == (None if name.endswith("requests") else scenario.ANSWER), name
        assert not any(step.incomplete for step in run.steps), name


def test_a_folder_with_a_file_for_each_model_call_is_one_run(saved, tmp_path):
    for number, pair in enumerate(saved["responses chained"], 8):
        (tmp_path / f"call-{number}.json").write_text(json.dumps(pair, indent=2))
    assert [scenario.top_finding(report) for report in analyzed(tmp_path).reports] == [scenario.TOP_FINDING]


def test_a_run_whose_start_is_missing_raises_no_alarm(saved, tmp_path):
    for records in (saved["responses chained"][2:], [pair["response"] for pair in saved["responses chained"]]):
        (tmp_path / "saved").write_text(lines(records))
        code, reports, _ = analyzed(tmp_path / "saved")
        assert code == 0 and reports and not any(report["findings"] for report in reports)
