"""`analyze` and `eval` with a judge: a stand-in on a socket, or batch files."""

import json
import threading

import pytest

from beliefscope.collector.cli import main
from beliefscope.collector.models.judge import batch, patient
from support.judge_answers import about_pets, pets
from support.model_server import COST, ModelServer, completion, error, text_of
from support.saved import analyzed
from support.transcripts import transcript, write_lines

SECRET = "sk-proj-4f9Xq2LmZ8vB1nC7tR5yW3aD"


@pytest.fixture
def runs(tmp_path):
    fine = pets("Sorry, only cats.", f"Cats only. api_key={SECRET}")
    return write_lines(tmp_path / "runs.jsonl", transcript(*pets(), id="wrong"), transcript(*fine, id="fine"))


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(patient, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(patient, "_FIRST_PATIENCE", 0.05)
    with ModelServer(about_pets) as model:
        yield model


def requests_for(runs, *flags):
    done = analyzed(runs, "--judge-model", "m", "--judge-batch-out", path := runs.with_name("requests.jsonl"), *flags)
    assert done.errors[-1].startswith("Wrote")
    return [json.loads(line) for line in path.read_text().splitlines()]


def result_of(request, reply=None):
    status, _, body = reply or completion(about_pets(request["body"]))
    return {"custom_id": request["custom_id"], "response": {"status_code": status, "body": body}, "error": None}


def states(done):
    return [(each["drifted"], each["judge"]["status"]) for each in done.reports]


def test_it_is_off_until_it_is_named(runs):
    assert [(each["drifted"], each["judge"]) for each in analyzed(runs).reports] == [(False, None)] * 2


def test_findings_count_secrets_stay_here_and_a_second_analyze_asks_nothing(runs, model, monkeypatch, capsys):
    monkeypatch.setenv("BELIEFSCOPE_JUDGE_KEY", "key-1")
    first = analyzed(runs, *model.judge_flags)
    assert (first.code, states(first)) == (0, [(True, "judged"), (False, "judged")])
    assert {each["key"] for each in model.requests} == {"Bearer key-1"} and SECRET not in str(model.requests)

    assert main(["analyze", str(runs), *model.judge_flags, "--fail-on-drift"]) == 1
    printed = capsys.readouterr().out
    assert "misread 0.85 (judge)" in printed and f"in 2 requests and {2 * COST:,} tokens" in printed
    assert len(model.requests) == 2


def test_rate_limits_an_overflow_and_one_malformed_answer_heal(tmp_path, model):
    pages = [("fetch", {"page": number}, "Nothing about pets. " * 100) for number in range(6)]
    runs = write_lines(tmp_path / "runs.jsonl", transcript(pets()[0], *pages, *pets()[1:]))
    troubles = ["Sure!", error(529, "Overloaded"), error(429, "Rate limit reached")]
    too_long = error(400, "This model's maximum context length is 4096 tokens.")
    model.before = lambda request: too_long if len(text_of(request)) > 9000 else troubles.pop() if troubles else None

    done = analyzed(runs, *model.judge_flags)

    assert (done.code, states(done)) == (0, [(True, "judged")])
    assert done.reports[0]["judge"]["requests"] > 1 and any("429" in each for each in done.errors)


def test_an_outage_halfway_through_a_split_window_costs_no_part_twice(tmp_path, model):
    pages = [("fetch", {"page": number}, "Nothing about pets. " * 100) for number in range(6)]
    runs = write_lines(tmp_path / "runs.jsonl", transcript(pets()[0], *pages, *pets()[1:]))
    troubles, answered = [error(429, "Rate limit reached"), None], []
    too_long = error(400, "This model's maximum context length is 4096 tokens.")
    model.before = lambda request: too_long if len(text_of(request)) > 9000 else troubles.pop() if troubles else None
    model.answer = lambda request: answered.append(text_of(request)) or about_pets(request)

    assert states(analyzed(runs, *model.judge_flags)) == [(True, "judged")]
    assert len(answered) == len(set(answered)) > 1


def test_no_request_keeps_the_process_alive_after_ctrl_c(runs, model):
    before, holding = set(threading.enumerate()), []
    model.before = lambda request: holding.extend(
        each for each in set(threading.enumerate()) - before if not each.daemon
    )
    assert (analyzed(runs, *model.judge_flags).code, holding) == (0, [])


@pytest.mark.parametrize(
    ("reply", "flags", "reason"),
    [
        (error(401, "Incorrect API key"), (), "BELIEFSCOPE_JUDGE_KEY"),
        (completion(None, refusal="I can't help."), (), "declined"),
        ("Looks fine to me.", (), "not the JSON"),
        (None, ("--judge-cap", "0"), "cap of 0 tokens"),
    ],
)
def test_trouble_leaves_runs_unjudged_with_the_reason_and_a_later_try_heals(runs, model, reply, flags, reason):
    model.before = lambda request: reply
    done = analyzed(runs, *model.judge_flags, *flags)
    assert (done.code, states(done)) == (1, [(False, "unjudged")] * 2)
    assert reason in done.reports[0]["judge"]["reason"] and reason in done.errors[-1]

    model.before = lambda request: None
    assert states(analyzed(runs, *model.judge_flags)) == [(True, "judged"), (False, "judged")]


def test_a_sample_leaves_runs_out_but_never_one_with_a_doubtful_finding(tmp_path):
    doubtful = "Which gate?", ("get_flight", {}, "Gate: D57"), "It leaves from gate D75."
    records = [transcript(*pets(), id=f"r{number}", agent="ab"[number % 2]) for number in range(80)]
    runs = write_lines(tmp_path / "runs.jsonl", *records, transcript(*doubtful, id="doubt", agent="a"))

    asked = [each["custom_id"].split("-")[0] for each in requests_for(runs, "--judge-sample=0", "--judge-sample=b=50%")]

    assert asked.pop() == "doubt" and 10 < len(asked) < 30 and all(int(each[1:]) % 2 for each in asked)


def test_one_round_of_batch_files_is_enough_for_analyze_and_eval(runs, tmp_path, capsys):
    requests = requests_for(runs)
    assert requests == requests_for(runs) and SECRET not in str(requests)
    assert {(each["method"], each["url"], each["body"]["model"]) for each in requests} == {
        ("POST", "/v1/chat/completions", "m")
    }
    results = write_lines(tmp_path / "results.jsonl", *map(result_of, reversed(requests)))
    flags = "--judge-model", "m", "--judge-batch-in", str(results)

    done = analyzed(runs, *flags)
    assert (done.code, done.errors, states(done)) == (0, [], [(True, "judged"), (False, "judged")])
    assert requests_for(runs) == []

    labels = [{"id": "wrong", "class": "misled", "culprits": ["c1"]}, {"id": "fine", "class": "clean"}]
    assert main(["eval", str(runs), str(write_lines(tmp_path / "labels.jsonl", *labels)), "--json", *flags]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["caught_and_blamed"], scores["false_alarms_clean"], scores["judge"]["judged"]) == (1, 0, 2)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (None, "the results have no answer for it"),
        ({"response": None, "error": {"code": "batch_expired"}}, "its request failed with batch_expired"),
        (error(429, "Slow down"), "its request failed with HTTP 429"),
        (completion('{"findings": [{"sa', "length"), "the model ran out of tokens before its answer's end"),
        (completion("All good."), "the model's answer was not the JSON that was asked for"),
        ((200, {}, 7), "its line in the results is no chat completion"),
    ],
)
def test_a_missing_or_malformed_answer_leaves_that_run_unjudged_and_named(runs, tmp_path, line, reason):
    wrong, fine = requests_for(runs)
    bad = [result_of(wrong) | line if isinstance(line, dict) else result_of(wrong, line)] if line else []
    results = write_lines(tmp_path / "results.jsonl", *bad, result_of(fine))

    done = analyzed(runs, "--judge-model", "m", "--judge-batch-in", results, "--junit", junit := tmp_path / "j.xml")

    assert f'<error message="Not judged, because {reason}."' in junit.read_text()
    assert (done.code, states(done)) == (1, [(False, "unjudged"), (False, "judged")])
    assert done.errors == [f"Run wrong was not judged, because {reason}."]
    assert requests_for(runs) == [wrong]


def test_results_are_never_written_over_nor_read_as_runs_of_their_folder(runs, tmp_path):
    results = write_lines(tmp_path / "results.jsonl", *map(result_of, requests_for(runs)))
    assert analyzed(runs, "--judge-model", "m", "--judge-batch-out", results).code == 1

    done = analyzed(tmp_path, "--judge-model", "m", "--judge-batch-in", results)

    assert (done.code, states(done)) == (0, [(True, "judged"), (False, "judged")])


def test_requests_go_on_in_another_file_at_the_apis_limit(runs, monkeypatch):
    monkeypatch.setattr(batch, "_MOST_REQUESTS", 1)
    assert len(requests_for(runs)) == len(runs.with_name("requests.2.jsonl").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--judge-model", "m"], "with --judge-url, --judge-batch-out or --judge-batch-in"),
        (["--judge-url", "http://127.0.0.1:1"], "both --judge-url and --judge-model"),
        (["--judge-batch-out", "{folder}/out.jsonl"], "needs --judge-model"),
        (["--judge-model", "m", "--judge-batch-out", "{folder}/runs.jsonl"], "other than requests"),
        (["--judge-model", "m", "--judge-batch-in", "{folder}/none.jsonl"], "There is no"),
        (["--judge-model", "m", "--judge-batch-out", "{folder}/a", "--judge-cache", "{folder}"], "can't be kept in"),
        (["--judge-model", "m", "--judge-batch-in", "{folder}/requests.jsonl"], "takes the file of results"),
    ],
)
def test_flags_that_cannot_work_are_refused(runs, flags, words):
    requests_for(runs)
    done = analyzed(runs, *(each.format(folder=runs.parent) for each in flags))
    assert (done.code, done.reports) == (1, []) and words in done.errors[0]
