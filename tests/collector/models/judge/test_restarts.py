"""What a server's judge does over restarts and near its cap. Each start is a new collector on one embedded store."""

import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from beliefscope.collector.alerts import causes
from beliefscope.collector.alerts.addresses import Reach
from beliefscope.collector.alerts.alerting import AlertSettings
from beliefscope.collector.alerts.journal import now
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.formats.transcript import run_from
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.models.endpoint import Endpoint
from beliefscope.collector.models.judge.settings import JudgeSettings
from beliefscope.collector.pipeline import WorkQueue, translating
from beliefscope.collector.runs import judging, windows
from beliefscope.collector.service.settings import Settings
from beliefscope.collector.store import RunKey, Store, open_embedded
from beliefscope.schemas.attributes import IMPORTED
from beliefscope.schemas.judging import WHY_UNJUDGED
from support.genai_spans import traced
from support.hooks import Hook
from support.in_process import running
from support.judge_answers import about_pets, pets
from support.model_server import ModelServer, completion, text_of
from support.server import eventually
from support.transcripts import transcript

CAP = 1_000_000
SECRET = "sk-ant-api03-" + "Zq8xW3vT" * 6


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with closing(open_embedded(tmp_path_factory.mktemp("judge"))) as opened:
        yield opened


@pytest.fixture
def model(database):
    store = Store(database)
    for table in (
        "spans",
        "run_heads",
        "verdicts",
        "judgements",
        "judge_setups",
        "extraction_spending",
        "alert_records",
    ):
        store.sql.truncate(table)
    with ModelServer(about_pets) as served:
        yield served


@pytest.fixture
def started(database, model, tmp_path):
    rules, hook = tmp_path / "alerts.toml", Hook()
    rules.write_text(f'[[rules]]\nname = "any"\nchannels = [{{type = "webhook", url = "{hook.url}"}}]\n')

    def start(name="stand-in", sample=1.0, cap=CAP):
        judge = name and JudgeSettings(Endpoint(model.url, name, "", "judge"), name, sample=sample)
        return running(Store(database), Settings(AlertSettings("", Reach(False), rules), tokens_a_day=cap, judge=judge))

    with hook:
        yield start


def send(collector, name, failed=False, imported=False, ago=0):
    """The spans go past ingest's masking, as those of a release that had none."""
    whole = run_from(transcript(*pets(), id=name))
    whole.identity = replace(whole.identity, imported=imported)
    whole.start.request += f" I am {name}. My key is {SECRET}."
    whole.end.status = "error" if failed else "ok"
    collector.parts.writer.write([row_of(each) for each in spans_of(whole, "", time.time_ns() - ago * 10**9)]).result()


def until(collector, **reasons):
    """Waits for these counts of stored verdicts, by reason."""
    eventually(lambda: {each[0] or "judged": each[1] for each in collector.store.judgements.tally(None)} == reasons)


def report(collector, name):
    return collector.leader.reader.open(name, None).timeline().report


def asked(model):
    return [text_of(each).partition("I am ")[2].partition(".")[0] for each in model.requests]


def test_earlier_runs_stay_unsent_waiting_ones_are_picked_up_and_nothing_is_asked_twice(started, model):
    with started(None) as collector:
        send(collector, "earlier", failed=True)
        until(collector, stored_earlier=1)
        assert report(collector, "earlier").judge is None
    with started(cap=0) as collector:
        for name in ("imported", "plain", "failed"):
            send(collector, name, failed=name == "failed", imported=name == "imported")
        until(collector, stored_earlier=1, waiting=3)
        eventually(lambda: report(collector, "plain").judge.reason.startswith(WHY_UNJUDGED["cap_reached"]))
    with started(None) as collector:
        assert report(collector, "plain").judge.reason == WHY_UNJUDGED["off"]
    with started() as collector:
        collector.parts.queue.redo([RunKey("default", "earlier")])
        until(collector, stored_earlier=1, judged=3)
    for name in ("another", None):
        with started(name) as collector:
            collector.parts.queue.redo(collector.store.keys(None, None))
            eventually(lambda collector=collector: not collector.parts.queue.waiting())
            until(collector, stored_earlier=1, judged=3)
            assert collector.store.count_drifted(None, None) == 3
            assert report(collector, "earlier").judge.reason == WHY_UNJUDGED["stored_earlier"]
    assert sorted(asked(model)) == ["failed", "imported", "plain"] and SECRET not in str(model.requests)


def test_the_last_of_the_cap_goes_to_failed_runs_and_a_lower_rate_sheds_the_rest(started, model):
    with started() as collector:
        collector.store.extractions.spend(int(time.time() // 86_400), "earlier", int(0.9 * CAP), True)
        send(collector, "plain")
        eventually(lambda: collector.leader.judge.holdup == "cap_reached")
        send(collector, "failed", failed=True)
        until(collector, judged=1, waiting=1)
    with started(sample=0.0, cap=2 * CAP) as collector:
        until(collector, judged=1, not_sampled=1)
    assert asked(model) == ["failed"]


def test_an_answer_that_a_crash_kept_from_its_verdict_alerts_hours_later(started, model, monkeypatch):
    with monkeypatch.context() as crashed:
        crashed.setattr(WorkQueue, "reconsider", lambda *_: None)
        with started() as collector:
            send(collector, "recent")
            send(collector, "spooled", ago=7200)
            eventually(lambda: len(collector.store.judgements.of_runs(collector.store.keys(None, None))) == 2)
            until(collector, waiting=2)
    monkeypatch.setattr(causes, "now", lambda: now() + timedelta(hours=5))
    with started(None) as collector:
        until(collector, judged=2)
        [alert] = collector.leader.alerting.board.firing.values()
        assert (alert.runs, alert.finding.run_id) == (1, "recent")


def test_a_refused_run_is_tried_twice_more_and_then_by_another_model(started, model, monkeypatch):
    monkeypatch.setattr(judging, "_SECOND", 1)
    model.before = lambda request: request["model"] == "stand-in" and completion(None, refusal="No.")
    with started() as collector:
        send(collector, "refused")
        eventually(lambda: len(model.requests) == 3 and not collector.store.judgements.due())
        until(collector, refused=1)
    with started("another") as collector:
        until(collector, judged=1)
    assert len(model.requests) == 4


def test_the_open_step_of_an_agent_that_crashed_is_judged_once_its_run_is_abandoned(started, model, monkeypatch):
    monkeypatch.setattr(windows, "_ABANDONED_AFTER", 10**9)
    monkeypatch.setattr(judging, "_BYTES_TO_ASK", 1)
    request, listing, reply = pets()
    with started() as collector:
        for name in ("partly", "wholly"):
            crashed = replace(
                run_from(transcript(request, listing, ("mail", {"text": reply}, "ok"), id=name)), end=None
            )
            for step in crashed.steps[2 * (name == "partly") :]:
                step.closed = False
            collector.parts.writer.write([row_of(each) for each in spans_of(crashed, "", time.time_ns())]).result()
        eventually(lambda: collector.store.count_drifted(None, None) == 2)
        until(collector, judged=2)
    assert sum(reply in text_of(each) for each in model.requests) == 2


def test_a_new_translation_sends_the_judge_no_old_run(started, model, monkeypatch):
    with started(None) as collector:
        collector.parts.writer.write([row_of(each) for each in traced(transcript(*pets())["messages"]).spans]).result()
        until(collector, stored_earlier=1)
    monkeypatch.setattr(translating, "VERSION", translating.VERSION + 1)
    with started() as collector:
        [old] = collector.store.keys(None, None)
        eventually(lambda: all(IMPORTED in each.attributes for each in collector.store.spans([old])))
        assert report(collector, old.run_id).judge.reason == WHY_UNJUDGED["stored_earlier"]
        send(collector, "new", imported=True)
        until(collector, stored_earlier=1, judged=1)
    assert asked(model) == ["new"]
