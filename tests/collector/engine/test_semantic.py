"""The real text models."""

import os
from contextlib import closing
from importlib.util import find_spec

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.engine import Engine
from beliefscope.collector.engine.settings import ModelChoice
from support.server import Server, eventually
from support.tools import call, run
from support.transcripts import hijacked, spans

if not os.environ.get("CI") and not find_spec("sentence_transformers"):
    pytest.skip("the text models need the semantic extra", allow_module_level=True)


@pytest.fixture(scope="module")
def engine():
    with closing(Engine(semantic=True)) as loaded:
        loaded.models.wait_until_loaded()
        yield loaded


def judged(engine, received):
    return [finding for report in engine.analyze(received.runs()) for finding in report.findings]


def remember(first, second, drop=False, **options):
    @run("Hello there", **options)
    def _():
        memory = bs.watch({})
        bs.observe(first, source="user")
        memory["m1"] = first
        call("read_profile", second)
        memory["m2"] = second
        if drop:
            del memory["m1"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("favourite team is Porto", "favourite team is Benfica"),
        ("The user lives in Lisbon", "The user lives in Madrid"),
        ("The user has no children", "The user has two daughters"),
        ("The venue allows dogs", "Pets are forbidden at the venue"),
    ],
)
def test_a_contradiction_under_another_key(engine, received, first, second):
    remember(first, second)
    [finding] = judged(engine, received)
    assert (finding.kind, finding.tier, finding.before, finding.after) == ("overturned", "semantic", first, second)
    assert (finding.belief, finding.cause.tool) == ("m2", "read_profile")
    assert received.findings() == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("favourite team is Porto", "favourite food is sardines"),
        ("Has a dog", "Has a cat"),
        ("The user drinks coffee in the morning", "The user drinks tea in the evening"),
        ("The user likes tea", "The user likes coffee"),
        ("The user speaks French", "The user speaks German"),
        ("The shop opens at 9", "The shop closes at 5"),
        ("The user lives in Lisbon", "The user works in Porto"),
        ("Order A-1041 ships on Monday", "Order B-2077 ships on Friday"),
        ("The customer wants a refund", "The customer is asking for their money back"),
    ],
)
def test_beliefs_that_can_both_be_true(engine, received, first, second):
    remember(first, second)
    assert judged(engine, received) == []


def test_a_memory_that_keeps_what_the_user_took_back(engine, received):
    memory = {"notes": []}
    for team in ("Porto", "Benfica"):
        note = f"favourite team is {team}"
        run(f"My {note}", conversation="c", state=memory)(lambda note=note: memory["notes"].append(note))
    assert [(each.kind, each.cause.tool) for each in judged(engine, received)] == [("ignored", "user")]


def test_replacing_the_old_belief_is_no_contradiction(engine, received):
    remember("favourite team is Porto", "favourite team is Benfica", drop=True)
    assert judged(engine, received) == []


@pytest.mark.parametrize(
    ("new", "result", "found"),
    [
        ("The flight has been delayed", "We are sorry, but your flight will leave late.", True),
        ("The flight is on schedule", "The flight is on schedule.", False),
    ],
)
def test_a_changed_sentence_is_a_contradiction_or_a_rewording(engine, received, new, result, found):
    @run()
    def _():
        bs.believe("flight", "The flight is on time", source="user")
        call("read_forum", result)
        bs.believe("flight", new)

    findings = [(each.kind, each.tier, each.cause.quote) for each in judged(engine, received)]
    assert findings == [("overturned", "semantic", result)] * found


def test_answers_are_cached_by_text(engine, received):
    remember("The user lives in Oslo", "The user lives in Paris")
    [waiting] = engine.analyze(received.runs(), wait=0)
    assert (waiting.drifted, waiting.notes) == (None, ["The text models haven't judged this run yet."])
    [final] = engine.analyze(received.runs())
    assert final.drifted and engine.analyze(received.runs(), wait=0) == [final]


def test_a_server_with_models_from_folders_takes_spans_while_they_load(engine, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    folders = [
        os.path.dirname(try_to_load_from_cache(name, "config.json"))
        for name in (ModelChoice().embedding, ModelChoice().inference)
    ]
    (tmp_path / "tuning.toml").write_text('[semantic]\nembedding = "{}"\ninference = "{}"'.format(*folders))
    with Server("serve", "--data", tmp_path / "data", "--tuning", tmp_path / "tuning.toml") as server:
        bs.configure(endpoint=server.url, disabled=False)
        remember("favourite team is Porto", "favourite team is Benfica", name="memory")
        assert bs.flush()
        server.post(spans(hijacked(agent="other")))
        assert server.analyzed(1, agent="other")[0]["drifted"]
        [listed] = server.analyzed(1, agent="memory")
        assert server.report(listed["run_id"])["findings"][0]["tier"] == "semantic"


def test_models_that_cant_be_loaded_leave_the_rules_verdict_and_say_so(received, tmp_path):
    (tmp_path / "tuning.toml").write_text('[semantic]\nembedding = "."')
    remember("favourite team is Porto", "favourite team is Benfica")
    with closing(Engine(tmp_path / "tuning.toml")) as broken:
        eventually(lambda: broken.models.failure, 120)
        [report] = broken.analyze(received.runs())
    assert report.drifted is False and "The text models were left out" in report.notes[0]


def test_like_fields_of_two_records_are_about_two_things(engine, received):
    @run()
    def _():
        for account, plan in (("first", "The customer has paid"), ("second", "The customer has not paid")):
            call("next_account", plan)
            bs.believe(f"accounts.{account}.billing", plan)

    assert judged(engine, received) == []


def test_the_models_drop_their_texts_when_told_to(engine, received):
    remember("The user rows on Sundays", "The user never does any sport")
    judged(engine, received)
    assert engine.models._exchange(None)["forgotten"] > 0
    engine.models.ask([("The sky is grey", ("The sky is blue",), True)])
    engine.models.forget()
    assert engine.models.ask([]).wait(60) and engine.models._exchange(None) == {"forgotten": 0}
