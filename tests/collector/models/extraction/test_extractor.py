import json
import threading
from contextlib import closing

from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.endpoint import Endpoint
from beliefscope.collector.models.extraction.extractor import Extractor
from beliefscope.collector.models.extraction.settings import ExtractionSettings
from beliefscope.collector.models.extraction.steps import beliefs_of
from beliefscope.collector.models.queue import ModelQueue
from beliefscope.collector.models.turn import Turn
from beliefscope.collector.store import RunKey, Store, open_embedded
from beliefscope.collector.subjects.ontology_file import Ontologies
from support.extracting_model import ExtractingModel, asked, refund
from support.model_server import COST, completion, text_of
from support.server import Server, eventually
from support.transcripts import hijacked, spans, transcript

KEY = "sk-very-secret"


def timeline(server, run_id):
    return server.get(f"/runs/{run_id}/timeline")


def extraction(server, run_id, until=lambda state: not state["waiting"]):
    return eventually(lambda: until(state := timeline(server, run_id)["extraction"]) and state)


def lanes(server, run_id, origin):
    found = (lane for lane in timeline(server, run_id)["lanes"] if lane["origin"] == origin)
    return {lane["key"]: [mark["preview"] for mark in lane["marks"]] for lane in found}


def send(server, record):
    assert server.post(spans(record)).status_code == 200
    return record["id"]


def stalls_nothing(server, model):
    release = threading.Event()
    model.before = lambda _: not release.wait(120)
    send(server, refund(id="refund"))
    eventually(lambda: model.requests)
    send(server, hijacked(agent="private"))
    assert [run["drifted"] for run in server.analyzed(2)] == [True, True]
    before = timeline(server, "refund")
    assert before["extraction"]["waiting"] == 3
    release.set()

    state = extraction(server, "refund")
    assert (state["extracted"], state["dropped"], state["models"]) == (3, 3, ["stand-in"])
    assert lanes(server, "refund", "extracted") == {"window_days": ["30", "14"]}
    assert asked(model.requests[2])["known"] == {"window_days": "30"}
    change = server.get("/runs/refund/steps/2")["changes"][-1]
    assert (change["origin"], change["quote"]) == ("extracted", {"text": "The days window is 14", "source": "agent"})
    assert [(lead["kind"], lead["cause"]["tool"]) for lead in state["leads"]] == [("overturned", "read_cache")]
    after = timeline(server, "refund")
    assert after["report"] == before["report"]
    assert before["revision"] != after["revision"] == server.get("/runs/refund/revision")["revision"]


def asks_the_same_only_once(server, model):
    assert extraction(server, send(server, refund()))["extracted"] == 3
    assert (len(model.requests), server.get("/extraction")["spent"]) == (3, 3 * COST)


def waits_as_told_and_says_so(server, model):
    model.before = lambda _: (429, {"Retry-After": 2}, {"error": f"Slow down, {KEY}"})
    run_id = send(server, transcript("The shop is shut."))
    trouble = extraction(server, run_id, lambda state: state["trouble"])["trouble"]
    assert "HTTP 429" in trouble and KEY not in json.dumps([timeline(server, run_id), server.get("/extraction")])
    assert lanes(server, run_id, "derived") == {"request": ["The shop is shut."]}
    model.before = lambda _: None
    assert (extraction(server, run_id)["trouble"], lanes(server, run_id, "extracted")) == (None, {"shop": ["shut"]})
    assert model.requests[-1]["at"] - model.requests[-2]["at"] >= 2


def goes_on_past_bad_output(server, model):
    answers = {"Chat.": completion("Gladly!"), "Too long.": (400, {}, {})}
    model.before = lambda request: next((answers[text] for text in answers if text in text_of(request)), None)
    send(server, transcript("Chat.", "Hello.", ("user", "Too long."), ("user", "The sky is blue."), id="bad"))
    state = extraction(server, "bad")
    assert [(each["step"], each["reason"][-8:]) for each in state["failures"]] == [(0, "sked for"), (1, "HTTP 400")]
    assert (lanes(server, "bad", "extracted"), "request" in lanes(server, "bad", "derived")) == (
        {"sky": ["blue"]},
        True,
    )


def test_extraction_from_start_to_restart(tmp_path, monkeypatch):
    monkeypatch.setenv("BELIEFSCOPE_EXTRACT_KEY", KEY)
    with ExtractingModel() as model:
        serve = ("serve", "--data", tmp_path, *model.flags, "--extract-agent", "imported")
        with Server(*serve) as server:
            for check in (stalls_nothing, asks_the_same_only_once, waits_as_told_and_says_so, goes_on_past_bad_output):
                check(server, model)
            assert {each["key"] for each in model.requests} == {f"Bearer {KEY}"}
            assert "attacker" not in json.dumps(model.requests)
            # It is killed with a request under way.
            model.before, count = lambda _: threading.Event().wait(60), len(model.requests)
            send(server, transcript("The door is red.", id="cut-off"))
            eventually(lambda: len(model.requests) > count)
            spent = server.get("/extraction")["spent"]
            server.process.kill()
        assert KEY not in server.output and "Traceback" not in server.output

        # There is room for two more requests at their greatest, and the model's answers are dear.
        model.before, model.requests = lambda _: completion("[]", tokens=None), []
        with Server(*serve, "--extract-cap", spent + 10_000) as server:
            assert lanes(server, "refund", "extracted") == {"window_days": ["30", "14"]}
            server.http.post("/api/v1/reanalysis")
            eventually(lambda: not server.get("/reanalysis")["waiting"] and not server.get("/extraction")["waiting"])
            assert [asked(each)["step"][0]["text"] for each in model.requests] == ["The door is red.", "Too long."]
            run_id = send(server, transcript("The cap is near."))
            assert "cap of" in extraction(server, run_id, lambda state: state["trouble"])["trouble"]
            assert (len(model.requests), spent < server.get("/extraction")["spent"] <= spent + 10_000) == (2, True)


def test_it_is_off_unless_configured(server):
    assert timeline(server, send(server, refund()))["extraction"] is None
    assert server.get("/extraction")["model"] is None


def test_steps_that_failed_before_models_got_more_room_are_asked_once_more(tmp_path):
    def extract():
        queue = ModelQueue(Budget(store.extractions, 10**6))
        settings = ExtractionSettings(Endpoint(model.url, "stand-in", purpose="extract"))
        extractor = Extractor(store, settings, queue, Ontologies().of, list)
        assert extractor.backlog() == [run]
        assert extractor.work(Turn(run))
        assert extractor.backlog() == []
        return store.extractions.of_run(run)[0]

    with closing(open_embedded(tmp_path)) as database, ExtractingModel() as model:
        store, run = Store(database), RunKey("default", "old")
        store.add_spans([row_of(span) for span in spans(transcript("The shop is shut.", id="old"))])
        model.before = lambda _: "Gladly!"
        failed = extract()
        as_released = "the model's answer was not the JSON that was asked for"
        store.sql.command("TRUNCATE TABLE extracted_steps")
        store.extractions.add(failed._replace(failure=as_released))
        model.before = lambda request: request["max_tokens"] < 2000 and completion("", "length")
        assert [belief.value for belief in beliefs_of(extract())] == ["shut"]
