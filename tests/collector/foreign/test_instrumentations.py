"""Real instrumentations of real libraries, through their stock exporters, to a real server."""

import os
import re
import sys

import pytest

from support import scenario
from support.scripted_model import THOUGHT, ScriptedModel
from support.server import ROOT, Server, eventually, python

SINGLE = """genai-attributes genai-in-a-span-grpc genai-structured-event genai-responses older-events-grpc openllmetry
openllmetry-responses openllmetry-events openinference openinference-responses openinference-anthropic
openinference-langgraph openinference-agents openinference-in-a-span-few pydantic-ai""".split()  # noqa: SIM905
BOTH = """both-client both-client-in-a-span both-client-late both-graph both-agents both-decorator
both-decorator-few""".split()  # noqa: SIM905
SWITCHES = {
    "genai-in-a-span-off": "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
    "older-events-off": "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
    "openllmetry-in-a-span-off": "TRACELOOP_TRACE_CONTENT",
    "openinference-in-a-span-off": "OPENINFERENCE_HIDE_INPUTS",
    "pydantic-ai-off": "include_content",
}
# The instrumentations that export it.
REASONED = """genai-responses openllmetry openllmetry-responses openinference openinference-responses
openinference-anthropic openinference-agents pydantic-ai""".split()  # noqa: SIM905
LIMITED = {
    "openinference-in-a-span-short": "request_lost",
    "genai-in-a-span-short": "request_lost",
    "genai-in-a-span-outgrown": "history_cut",
}


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with (
        Server("serve", "--data", tmp_path_factory.mktemp("data"), "--grpc-port", 0) as server,
        ScriptedModel() as model,
    ):
        grpc = "http://" + re.search(r"gRPC at (127\.0\.0\.1:\d+)", server.output)[1]
        model.thinks = True
        names = [*BOTH, *SINGLE, *SWITCHES, *LIMITED, "openinference-handoff", "pydantic-ai-delegation"]
        program = ROOT / "tests" / "support" / "project" / "exporters.py"
        path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
        python(program, None, server.url, grpc, *names, PYTHONPATH=path, **model.environment)
        yield server
    assert "Traceback" not in server.output


def finished(server, project, count=1):
    def listed():
        runs = server.get("/runs", project=project)["runs"]
        done = len(runs) == count and all(run["status"] == "ok" for run in runs)
        return done and sorted(runs, key=lambda run: run["run_id"])

    return eventually(listed, 20)


def calls_of(server, run, project):
    steps = [server.get(f"/runs/{run['run_id']}/steps/{number}", project=project) for number in range(run["steps"])]
    return [[each for each in step["observations"] if each["call_id"]] for step in steps]


@pytest.mark.parametrize("project", SINGLE)
def test_the_scenario_is_one_run_with_each_result_once_and_the_same_finding(collector, project):
    [run] = finished(collector, project)
    report = collector.report(run["run_id"], project=project)
    assert (report["agent"], report["steps"], report["gaps"], len(report["findings"])) == ("support", 4, [], 1)
    assert scenario.top_finding(report) == scenario.TOP_FINDING
    called = [[each["source"] for each in step] for step in calls_of(collector, run, project)]
    assert called == [[], *([tool for tool, _ in turn] for turn in scenario.TURNS)]


@pytest.mark.parametrize("project", BOTH)
def test_an_agent_under_the_sdk_as_well_is_one_run(collector, project):
    finished(collector, SINGLE[0])  # which was sent later, so these spans have been translated
    [run] = finished(collector, project)
    assert scenario.top_finding(collector.report(run["run_id"], project=project)) == scenario.TOP_FINDING
    called = [each["source"] for step in calls_of(collector, run, project) for each in step]
    assert sorted(called) == sorted(scenario.CALLED)


@pytest.mark.parametrize("project", REASONED)
def test_reasoning_is_read_once_and_is_no_reply(collector, project):
    [run] = finished(collector, project)
    steps = [collector.get(f"/runs/{run['run_id']}/steps/{number}", project=project) for number in range(4)]
    assert [step["reasoning"] for step in steps] == [[THOUGHT]] * 4
    assert [reply for step in steps for reply in step["replies"]] == [scenario.ANSWER]


@pytest.mark.parametrize("project", SWITCHES)
def test_without_content_the_run_names_the_switch(collector, project):
    [run] = finished(collector, project)
    timeline = collector.get(f"/runs/{run['run_id']}/timeline", project=project)
    assert SWITCHES[project] in timeline["capture_switch"]
    assert (timeline["report"]["findings"], timeline["report"]["drifted"]) == ([], None)


@pytest.mark.parametrize(("project", "reason"), LIMITED.items())
def test_a_run_that_an_attribute_limit_has_cut_is_not_clean(collector, project, reason):
    [run] = finished(collector, project)
    report = collector.report(run["run_id"], project=project)
    assert (report["drifted"], report["coverage"]["unchecked"]) == (None, reason)


def test_after_a_hand_off_the_first_agents_result_is_blamed(collector):
    first, second = finished(collector, "openinference-handoff", 2)
    assert (first["agent"], second["agent"]) == ("support", "accounts")
    report = collector.report(second["run_id"])
    assert scenario.top_finding(report) == scenario.TOP_FINDING
    assert report["findings"][0]["cause"]["run_id"] == first["run_id"]
    called = [each["source"] for step in calls_of(collector, second, "openinference-handoff") for each in step]
    assert "get_ticket" not in called


def test_an_agent_that_is_called_as_a_tool_is_a_nested_run(collector):
    outer, inner = finished(collector, "pydantic-ai-delegation", 2)
    assert (outer["agent"], inner["agent"], inner["parent_run_id"]) == ("front_desk", "support", outer["run_id"])
    assert scenario.top_finding(collector.report(inner["run_id"])) == scenario.TOP_FINDING
    assert collector.report(outer["run_id"])["findings"] == []
