import httpx

from beliefscope.schemas.conventions.attributes import RECORDED_IN
from support.erasing import made, send, serving, tables_with
from support.genai_spans import Tracer


def marked(name, run_id):
    tracer = Tracer()
    return tracer.end(tracer.begin(name, {"gen_ai.operation.name": "chat", RECORDED_IN: run_id}))


def test_another_instrumentations_spans_of_a_run_go_with_it(tmp_path):
    """They make no run, and are in traces of their own, so only their mark ties them to it."""
    with serving(tmp_path) as server:
        send(server, made("hers", "Hello", subject="ada"))
        late = marked("zqxjada", "hers")
        server.post([marked("zqxjada", "hers"), marked("wvkykept", "another")])
        assert httpx.delete(f"{server.url}/api/v1/subjects/ada", timeout=120).status_code == 200
        server.post([late])
        assert (tables_with(server, "zqxjada"), bool(tables_with(server, "wvkykept"))) == ({}, True)
