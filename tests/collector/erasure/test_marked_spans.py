from beliefscope import sdk as bs
from beliefscope.schemas.conventions.attributes import RECORDED_IN
from support.genai_spans import Tracer
from support.server import eventually


def test_another_instrumentations_spans_of_a_run_are_its_subjects(server):
    """They make no run, and are in a trace of their own, so only their mark ties them to it."""
    bs.configure(endpoint=server.url, project="marked", disabled=False)
    bs.agent(subject="ada")(lambda: None)()
    assert bs.flush(60)
    [run] = eventually(lambda: server.get("/runs", project="marked")["runs"])
    for name, mark in (("of ada", run["run_id"]), ("of another", "0" * 32)):
        tracer = Tracer("marked")
        server.post([tracer.end(tracer.begin(name, {"gen_ai.operation.name": "chat", RECORDED_IN: mark}))])
    found = str(server.get("/subjects/ada/export", project="marked")["foreign_spans"])
    assert ("of ada" in found, "of another" in found) == (True, False)
