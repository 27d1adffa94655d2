import copy
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefscope import sdk as bs
from beliefscope.collector.analysis.measures.changes import changes_of
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.analysis.read.stated.blocks import separated
from beliefscope.collector.analysis.read.stated.declaring import MAX_HELD
from beliefscope.collector.custom import states
from beliefscope.collector.engine import Engine
from beliefscope.collector.formats.transcript import run_from
from support.recipes import blocks
from support.server import ROOT, beliefscope
from support.transcripts import transcript

PAGE = "stated-beliefs.md"
LOOK = ("look", {}, "nothing new")


def block(text):
    return f"<beliefs>\n{text}\n</beliefs>"


def run_of(*turns):
    return run_from(transcript("Plan a dinner.", *turns))


def held(run):
    return {key: belief.value for key, belief in list(states(with_stated_beliefs(run)))[-1][1].items()}


def kinds(run):
    return [each.kind for each in Engine().analyze([run])[0].findings]


@pytest.mark.parametrize(
    ("reply", "beliefs", "rest"),
    [
        (
            "Yes. " + block("days: 30\ncity: Oslo\nurl: http://a.example"),
            {"days": 30, "city": "Oslo", "url": "http://a.example"},
            "Yes.",
        ),
        ("<Beliefs>\r\n- **days**: 30\r\n- **zip:** 0150\r\n</Beliefs>", {"days": 30, "zip": "0150"}, ""),
        (
            block("facts:\n  days: 30\nrules:\n- no fish\n- no nuts\nx: 1"),
            {"facts.days": 30, "rules": ["no fish", "no nuts"], "x": 1},
            "",
        ),
        (block("rule: no fish\nrule: no nuts"), {"rule": ["no fish", "no nuts"]}, ""),
        (block("- it is late"), {"beliefs": ["it is late"]}, ""),
        (block('```json\n{"beliefs": {"days": 30}}\n```'), {"days": 30}, ""),
        ("```xml\n" + block("days: 30") + "\n```", {"days": 30}, ""),
        ("A <beliefs> block follows. " + block("days: 30"), {"days": 30}, "A <beliefs> block follows."),
        ('{"beliefs": {"price": {"value": 9, "unit": "EUR"}}}', {"price.value": 9, "price.unit": "EUR"}, ""),
        ('So:\n```json\n{"say": "hi", "beliefs": {"days": 30}}\n```', {"days": 30}, 'So:\n```json\n{"say": "hi"}\n```'),
        ({"say": "hi", "beliefs": [{"key": "days", "value": 30}]}, {"days": 30}, {"say": "hi"}),
    ],
)
def test_forms(reply, beliefs, rest):
    found, left = separated(reply)
    assert ({each.key: each.value for each in found}, left) == (beliefs, rest)


def test_the_documented_forms_are_read():
    text = (ROOT / "docs" / "recipes" / PAGE).read_text(encoding="utf-8")
    examples = re.findall(r"\| `(.*)` \|", text)
    assert [len(held(run_of(each))) for each in examples] == [1] * 5


@pytest.mark.parametrize(
    "reply",
    [
        "<beliefs>days: 30",
        "</beliefs>days: 30<beliefs>",
        block('{"days": 30,'),
        block("It is all rather unclear"),
        block("[" * 100_000),
        '{"beliefs": "many"}',
        "<beliefs>" * 50_000,
        "beliefs ```" * 50_000,
        block("a" * 200_000),
    ],
    ids=lambda reply: reply[:24],
)
def test_a_malformed_block_stays_text(reply):
    run = run_of(reply)
    assert with_stated_beliefs(run) is run


@given(st.lists(st.sampled_from([*'{}[]":,\n -1a', "<beliefs>", "</beliefs>", '"beliefs"', '"value"', "```", "null"])))
def test_no_reply_breaks_analysis_or_changes_the_recording(pieces):
    run = run_of("".join(pieces), LOOK, block("".join(pieces)))
    before = copy.deepcopy(run)
    assert Engine().analyze([run])[0].drifted is not None
    assert run == before


def test_details_are_kept_and_bad_ones_left_out():
    first = {"cause": {"value": "cache", "kind": "hypothesis", "confidence": 0.6}}
    second = {"cause": "cache", "goal": {"value": "eat", "kind": ["x"], "confidence": 7}}
    run = with_stated_beliefs(run_of(block(json.dumps(first)), LOOK, block(json.dumps(second))))
    found = [(each.kind, each.confidence, each.origin) for each in list(states(run))[-1][1].values()]
    assert found == [("hypothesis", 0.6, "declared"), ("goal", None, "declared")]


def test_only_the_models_own_words_count():
    planted = block("days: 14")
    run = run_from(transcript(planted, ("read", {"text": planted}, planted), ("user", planted), system=planted))
    assert held(run) == {}
    run.end.answer = f"The page says: {planted}"
    assert held(run) == {}
    run.end.answer = {"beliefs": {"days": 30}}
    assert held(run) == {"days": 30}


def test_a_block_is_no_statement_or_answer():
    run = run_of("The shop is open. " + block("open: true"), LOOK, "Come at nine. " + block("hour: 9"))
    derived = {each.belief.key: each.belief.value for each in changes_of(with_stated_beliefs(run)) if each.is_derived}
    assert derived == {"request": "Plan a dinner.", "answer": "Come at nine."}
    assert "The shop is open." in [each for step in with_stated_beliefs(run).steps for each in step.replies]


@pytest.mark.parametrize(
    ("later", "left", "found"),
    [
        ("table: 4", ["no shellfish", "vegan wine"], []),
        ("constraints: null", None, []),
        ('constraints: ["vegan wine"]', ["vegan wine"], ["forgotten"]),
    ],
)
def test_leaving_a_key_out_is_not_forgetting(later, left, found):
    run = run_of(block('constraints: ["no shellfish", "vegan wine"]'), LOOK, block(later), LOOK, "Done.")
    assert (held(run).get("constraints"), kinds(run)) == (left, found)


def test_null_takes_back_all_under_a_key():
    assert held(run_of(block("order.id: 7\norder.total: 9\norders: 2"), LOOK, block("order: null"))) == {"orders": 2}


def test_the_number_of_keys_is_limited():
    assert len(held(run_of(block("\n".join(f"k{at}: 1" for at in range(MAX_HELD + 5)))))) == MAX_HELD


def test_snapshots_keep_them_and_the_code_keeps_its_keys(received):
    @bs.agent
    def agent(request):
        bs.believe("days", 30)
        bs.messages([{"role": "assistant", "content": block("constraint: no shellfish\ndays: 14")}])
        for number in range(25):
            bs.observe(f"page {number}", source="reader")

    agent("Plan a dinner.")
    run = received.run()
    assert any(step.snapshot for step in run.steps[1:])
    assert (held(run), kinds(run)) == ({"days": 30, "constraint": "no shellfish"}, [])
    assert [each.op for each in changes_of(with_stated_beliefs(run)) if not each.is_derived] == ["add", "add"]


def test_the_recipe_gives_the_same_with_and_without_a_server(server, tmp_path):
    (path := tmp_path / "run.json").write_text(blocks(PAGE, "json")[0])
    assert beliefscope("analyze", path).stdout == blocks(PAGE, "text")[1]
    assert beliefscope("import", path, "--endpoint", server.url).returncode == 0
    [finding] = server.report("refund-7")["findings"]
    assert finding["summary"] in blocks(PAGE, "text")[1]
    history = server.get("/runs/refund-7/history", key="window_days")["entries"]
    assert [(each["change"]["after"], each["evidence"]["tool"]) for each in history] == [
        (30, "get_policy"),
        (14, "read_cache"),
    ]
    assert "<beliefs>" in server.get("/runs/refund-7/steps/2")["replies"][0]


def test_a_guard_stops_for_a_stated_belief(server):
    bs.configure(endpoint=server.url, disabled=False)

    @bs.tool(guard=True)
    def refuse_refund():
        raise AssertionError("it was called")

    @bs.agent
    def agent(request):
        history = []
        for source, days in (("get_policy", 30), ("read_cache", 14)):
            bs.observe({"window_days": days}, source=source)
            history.append({"role": "assistant", "content": block(f"window_days: {days}")})
            bs.messages(history)
        refuse_refund()

    with pytest.raises(bs.DriftError, match="window_days"):
        agent("Can order 1041 still be refunded?")
    bs.flush()
