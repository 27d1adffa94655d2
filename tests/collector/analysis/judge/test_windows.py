"""An ordinary run is one request. A long or a live one goes in windows, at a cost that follows its length."""

import json
from dataclasses import replace

import pytest

from beliefscope.collector.analysis import Analyser, analyze
from beliefscope.collector.formats.transcript import run_from
from beliefscope.schemas.masking import Masker, masked_run
from support.conversations import conversation
from support.judge_answers import MISTAKE, about_pets, answer, fault, passages_in, pets
from support.judged_runs import judge, judged, questions_of, run_of
from support.transcripts import transcript


def lookups(count):
    for number in range(count):
        crate = {"crate": f"CR-{7000 + number}", "notes": f"Packed on line {number}. " + "Handle with care. " * 25}
        yield "get_crate", {"number": number}, crate
        yield "I have noted that crate."


def size_of(question):
    return len(json.dumps(question.messages, ensure_ascii=False).encode())


def test_an_ordinary_run_is_one_request_of_at_most_one_and_a_half_times_its_size():
    record = transcript("List the crates.", *lookups(10))
    [question] = questions_of([run_from(record)])
    assert size_of(question) <= 1.5 * len(json.dumps(record))


def test_windows_cover_each_passage_once_and_cost_no_more_as_the_run_grows():
    questions = questions_of([run_of(("List the crates.", *lookups(120)))], window=4000)
    ids = [each for question in questions for each in question.passages]
    assert len(questions) > 6 and len(ids) == len(set(ids)) == 1 + 3 * 120
    assert all(len(each.messages[1]["content"]) < 3 * 4000 * 1.1 for each in questions)
    assert all("List the crates." in each.messages[1]["content"] for each in questions)


def test_a_late_window_carries_the_result_that_the_agent_speaks_of_and_the_ledger():
    first = ("get_crate", {}, {"crate": "CR-1042", "contents": "glass", "kilos": 412}), "CR-1042 weighs 412 kilos."
    turns = "List the crates.", *first, *lookups(40), ("user", "And the first?"), "CR-1042 holds nothing fragile."

    report, _ = judged(turns, lambda request: answer(fault(request, "nothing fragile", "glass")), window=4000)

    assert report.judge.requests > 2 and report.findings[0].cause.call_id == "c1"
    assert "= 412 (observed)" in questions_of([run_of(turns)], 4000)[-1].messages[1]["content"]


def test_what_the_judge_was_not_shown_is_not_called_invented():
    page = "Lorem ipsum. " * 900 + "The porter is Okonkwo. " + "Lorem ipsum. " * 900
    script = lambda request: answer(fault(request, "Okonkwo", kind="unsupported"))  # noqa: E731
    report, _ = judged(pets("Ask for Okonkwo.", page), script, window=1000)
    assert report.judge.dropped == {"an earlier result gave the value": 1}


def test_a_live_run_has_a_finding_before_its_end_and_only_its_news_is_asked_about():
    whole = run_of((*pets(), *lookups(2)))
    live = replace(whole, steps=whole.steps[:2], end=None)
    [first] = judge([live], about_pets)
    assert analyze([live])[0].drifted

    whole.judgements = live.judgements
    [report] = analyze([whole])
    assert (report.drifted, report.judge.status) == (True, "partly")
    [second] = judge([whole], lambda request: answer(fault(request, "noted") | {"said": {"at": 4, "quote": MISTAKE}}))
    assert not set(first.passages) & set(second.passages)
    [report] = analyze([whole])
    assert (len(report.findings), report.judge.status, questions_of([whole])) == (1, "judged", [])
    assert report.judge.dropped == {"it was about another window": 1}


def test_an_open_step_waits():
    run = run_of(pets())
    live = replace(run, steps=[run.steps[0], replace(run.steps[1], closed=False)], end=None)
    assert questions_of([live]) == []


def test_an_answer_about_other_text_does_not_count():
    judge([old := run_of(pets())], about_pets)
    new = replace(run_of(pets(listing="Any pet is welcome.")), judgements=old.judgements)
    [report] = analyze([new])
    assert (report.findings, report.judge, len(questions_of([new]))) == ([], None, 1)


def test_smaller_windows_hold_the_same_passages_until_they_would_be_too_small():
    [question] = questions_of([run_of(("List the crates.", *lookups(20)))])
    parts = question.smaller()
    assert [each for part in parts for each in part.passages] == question.passages
    assert max(map(size_of, parts)) < 0.7 * size_of(question)
    assert questions_of([run_of(pets())])[0].smaller() == []


def test_a_request_is_the_same_under_any_masking_key():
    run = run_of(pets(listing="The door's api_key=sk-proj-4f9Xq2LmZ8vB1nC7tR5yW3aD"))
    one, other = (questions_of([masked_run(run, Masker(key))])[0] for key in "ab")
    assert (one.id, one.messages) == (other.id, other.messages)
    assert "4f9Xq2" not in str(one.messages) and "[masked:" in str(one.messages)


@pytest.mark.parametrize("seed", range(6))
def test_in_a_conversation_the_judge_only_adds_and_answers_may_come_at_any_time(seed):
    def script(request):
        passages = passages_in(request).items()
        said = [{"at": at, "quote": text[:200]} for at, (heading, text) in passages if heading.startswith("agent")]
        return answer(*(fault(request, "") | {"said": each, "kind": "false_success"} for each in said[::3]))

    runs, analyser = conversation(seed, moves=5), Analyser()
    analyser.take(runs)
    before = analyser.reports()
    judge(runs, script)
    for run in runs:
        for each in run.judgements:
            analyser.judgement(run.identity.run_id, each)

    after = analyze(runs)
    assert after == analyser.reports()
    assert {each.judge.status for each in after} == {"judged"}
    assert any(one.judge for each in after for one in each.findings)
    for old, new in zip(before, after, strict=True):
        assert {each.id for each in old.findings} == {each.id for each in new.findings if each.tier != "judge"}


def test_many_messages_in_a_row_stay_within_the_window():
    turns = "Sum these up.", *[("user", f"Note {number}. " * 30) for number in range(60)], "They are all notes."
    assert max(len(each.messages[1]["content"]) for each in questions_of([run_of(turns)], 2000)) < 7000


def test_a_window_is_the_same_whichever_others_are_asked_about():
    pages = [("fetch", {}, f"[masked:{number:016x}] " + "Nothing here. " * 200) for number in range(70, 76)]
    runs = [run_of(("Read on.", *pages, "Done."))]
    assert [each.messages for each in questions_of(runs, 1000)][-1] == questions_of(runs, 1000)[-1].messages
