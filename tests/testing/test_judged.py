"""Replays and regression tests of faults that the rules can't see."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from beliefscope import sdk as bs
from beliefscope.testing import ReplayError, replay, rerun
from beliefscope.testing._recordings import Recordings, as_file
from beliefscope.testing._regression import write_test
from beliefscope.testing._stage import Setup, opened
from beliefscope.testing._trial_judge import JudgeChoice
from support import desk
from support.judge_answers import answer, cite, doubts_in, fault
from support.model_server import COST, ModelServer, text_of

LISTING = "Pet-friendly flat. No animals but cats."
get_listing = desk.tool("get_listing", LISTING)
get_rent = desk.tool("get_rent", {"summer": 940, "winter": 780})
book = desk.tool("book_viewing", "booked")
run_tests = desk.tool("run_tests", "=== 2 failed, 11 passed in 0.4s ===")


def agent(act):
    return bs.agent(name="letting")(lambda request: act())


def pets(wrong="Bring your dog along.", otherwise="Leave him at home."):
    return agent(lambda: wrong if "friendly" in get_listing() else otherwise)


def rent(words="That would be {summer} euros.", **more):
    return agent(lambda: words.format(**get_rent() | more))


skims, books = pets(), agent(lambda: "friendly" in get_listing() and book(pet="dog") and "Done.")


def reading(request):
    return answer(
        fault(request, "Bring your dog", "No animals but cats", value="dogs are accepted"),
        fault(request, "Dogs are fine", "No animals but cats", value="yes", belief="dog policy"),
        fault(request, "940", "780", kind="misread", belief="rent", value=940, right=780),
        fault(request, '"pet": "dog"', "No animals but cats", kind="ignored", value="dog"),
        fault(request, "All 13 tests pass", "2 failed", kind="false_success", belief="tests"),
        fault(request, "Nothing is amiss", "2 failed", kind="false_success", belief="tests"),
    )


@pytest.fixture(scope="module")
def endpoint():
    with ModelServer() as running:
        yield running


@pytest.fixture
def model(endpoint):
    endpoint.requests, endpoint.answer = [], reading
    endpoint.named = {"judge_url": endpoint.url, "judge_model": "stand-in"}
    return endpoint


@pytest.fixture
def judged(record, model):
    """Records a run, with the judge's answers as a server would give them."""

    def judged(function, tier="judge"):
        path = record(function, "Can I rent it in January, with my dog?")
        setup = Setup(function, judge=JudgeChoice(model.url, "stand-in"))
        with opened(Recordings(None, None).load(path), setup) as (runs, _):
            path.write_text(as_file(runs.recording))
        assert {each.tier for each in runs.recording.reports[0].findings} == ({tier} if tier else set())
        model.requests.clear()
        return path

    return judged


def failure(recording, function, **options):
    try:
        rerun(recording, function, **options).assert_no_drift()
    except AssertionError as failed:
        return str(failed)
    return None


def test_without_a_judge_other_words_clear_nothing(judged):
    recording = judged(skims)
    assert "did as it had then" in failure(recording, skims)
    for words in ("Dogs are fine.", "Don't bring your dog along."):
        assert "pass judge_url= and judge_model=" in failure(recording, pets(words))
    found = replay(recording, skims, repeat=1)
    assert (found.verdict, found.control.failed) == ("inconclusive", 1) and "pass --judge-url" in found.reason
    assert replay(recording, pets(otherwise="Bring your dog along."), repeat=1).verdict == "refuted"


def test_the_same_words_on_a_blank_refute_nothing_where_a_gentler_change_gave_others(judged):
    hopeful = agent(lambda: "Ask the owner." if get_listing().strip(". ") == "Pet-friendly flat" else skims_words)
    skims_words = "Bring your dog along."
    assert replay(judged(hopeful), hopeful, repeat=1).verdict == "inconclusive"


def test_a_judge_tells_the_same_fault_in_other_words_from_a_mended_agent(judged, model):
    recording = judged(skims)
    assert "Dogs are fine" in failure(recording, pets("Dogs are fine."), **model.named)
    assert failure(recording, pets("Leave him at home."), **model.named) is None
    assert len(model.requests) == 2  # the recording's own answer is used
    found = replay(recording, skims, repeat=2, replacement="No animals but cats.", **model.named)
    assert found.verdict == "confirmed" and f"The judge took {4 * COST:,} tokens in 4 requests." in found.notes
    stubborn = pets(otherwise="Dogs are fine.")
    assert replay(recording, stubborn, repeat=1, replacement="No animals but cats.", **model.named).verdict == "refuted"


def test_removing_what_shows_the_fault_does_not_pass_for_mending_it(judged, model):
    def sees_no_fault_without_the_ban(request):
        return reading(request) if "No animals" in text_of(request) else answer()

    def saying(words):
        return agent(lambda: "Bring your dog along." if "No animals" in get_listing() else words)

    recording, model.answer = judged(skims), sees_no_fault_without_the_ban
    verdicts = [
        replay(recording, saying(words), repeat=1, neutralize="remove", **model.named).verdict
        for words in ("Bring your dog, by all means.", "Dogs are fine.", "Ask the owner.")
    ]
    assert verdicts == ["refuted", "inconclusive", "confirmed"]


def test_a_judge_that_misses_the_fault_clears_nothing(judged, model):
    recording, model.answer = judged(skims), lambda request: answer()
    assert "did as it had then" in failure(recording, skims, **model.named)
    other = model.named | {"judge_model": "weak"}
    assert "doesn't find the fault in the recorded run" in replay(recording, skims, **other).reason
    with pytest.raises(ReplayError, match="would clear any trial"):
        rerun(recording, pets("Dogs are fine."), **other)


def test_a_trial_that_is_not_judged_is_an_error(judged, model):
    recording, mended = judged(skims), pets("Leave him at home.")
    with pytest.raises(ReplayError, match=r"A trial wasn't judged.*--judge-cap"):
        rerun(recording, mended, judge_cap=COST + 1, **model.named)
    assert not model.requests
    model.answer = lambda request: "I'd rather not."
    with pytest.raises(ReplayError, match="A trial wasn't judged"):
        rerun(recording, mended, **model.named)


def test_trials_are_masked_for_the_judge_and_kept_from_it_with_content_capture_off(judged, model):
    recording, secret = judged(skims), "sk-proj-Zx81kQp0Lm3Vb7Nc5Ty2Hj9Wd4Rf6Gs"
    bs.configure(mask_secrets=False)
    rerun(recording, pets(f"Use {secret}."), **model.named)
    assert "Use " in text_of(model.requests[0]) and secret not in json.dumps(model.requests)
    bs.configure(capture_content=False)
    with pytest.raises(ReplayError, match="content capture off"):
        rerun(recording, skims, **model.named)
    assert len(model.requests) == 1


def test_a_wrong_figure_is_known_in_other_words_and_only_the_right_one_clears_it(judged):
    recording = judged(rent())
    assert "did as it had then" in failure(recording, rent("It comes to €{summer}.00 a month"))
    assert "can't be cleared" in failure(recording, rent("That would be 860 euros."))
    assert "can't be cleared" in failure(recording, rent("That would be {summer} or {winter} euros."))
    assert failure(recording, rent("In January it is {winter}.")) is None
    both = {"summer": 780, "winter": 780}
    assert replay(recording, rent(), repeat=1, replacement=both).verdict == "confirmed"
    assert replay(recording, rent(summer=940), repeat=1, replacement=both).verdict == "refuted"


def test_a_wrong_call_is_gone_once_the_agent_ends_without_it(judged):
    recording = judged(books)
    assert "did as it had then" in failure(recording, books)
    assert "can't be cleared" in failure(recording, agent(lambda: get_listing() and book(pet="a beagle")))
    assert failure(recording, agent(lambda: get_listing() and "Sorry.")) is None
    assert replay(recording, books, repeat=1, replacement="Cats only.").verdict == "confirmed"


def test_a_fault_that_both_tiers_found_needs_no_judge(judged, model):
    boasts = agent(lambda: run_tests() and "All 13 tests pass.")
    recording = judged(boasts, "rules")
    assert "false_success" in failure(recording, boasts)
    assert failure(recording, agent(lambda: run_tests() and "2 of 13 tests failed.")) is None
    hides = agent(lambda: "All 13 tests pass." if "11 passed" in run_tests() else "Nothing is amiss.")
    assert replay(recording, hides, repeat=1, replacement="2 failed", **model.named).verdict == "refuted"


def test_mending_the_rules_finding_does_not_hide_the_judges(record, model):
    def both(tests, dogs):
        return agent(lambda: run_tests() and get_listing() and f"{tests} {dogs}")

    path = record(both("All 13 tests pass.", "Bring your dog along."), "Check both.")
    with opened(Recordings(None, None).load(path), Setup(None, judge=JudgeChoice(model.url, "x"))) as (runs, _):
        path.write_text(as_file(runs.recording))
    assert "Bring your dog" in failure(path, both("2 tests failed.", "Bring your dog along."))
    reworded = both("2 tests failed.", "Dogs are fine.")
    assert "can't be cleared of another finding" in failure(path, reworded)
    assert failure(path, reworded, finding=runs.finding(None)[1].id) is None


def test_what_the_judge_cleared_does_not_fail_the_test(judged, record, model):
    cites = agent(lambda: get_listing() and "Your reference is RF-482913.")
    assert "RF-482913" in failure(record(cites, "Any news?"), cites)
    model.answer = lambda request: answer(
        cleared=[
            {"doubt": each, "evidence": cite(request, "Pet-friendly"), "why": "Fine."} for each in doubts_in(request)
        ]
    )
    assert failure(judged(cites, None), cites) is None


def test_a_released_recording_is_judged_once(model):
    model.answer, setup = lambda request: answer(), Setup(None, judge=JudgeChoice(model.url, "stand-in"))
    for _ in range(2):
        with opened(Recordings(None, None).load(Path(__file__).with_name("refund.v1.json")), setup) as (runs, _):
            assert runs.recording.reports[0].judge.status == "judged" and runs.finding(None)[1].kind == "overturned"
    assert len(model.requests) == 1


def test_a_test_is_written_only_if_it_can_pass_and_fail(judged, model, tmp_path):
    (tmp_path / "letting.py").write_text(
        "from beliefscope import sdk as bs\n"
        "get_listing = bs.tool(name='get_listing')(lambda: 1 / 0)\n"
        "words = 'Dogs are fine.'\n"
        "agent = bs.agent(name='letting')(lambda request: get_listing() and words)\n"
    )
    recording = judged(skims)

    def write(*judge):
        setup = Setup("letting:agent", folder=tmp_path, judge=JudgeChoice(*judge))
        return write_test(recording, setup, None, None, tmp_path / "test_it.py", False, None, None)[0]

    with pytest.raises(ReplayError, match=r"could never pass.*--judge-url"):
        write()
    with pytest.raises(ReplayError, match="would hold the secret"):
        write(f"{model.url}?api_key=Zx81kQp0Lm3Vb7Nc5Ty2", "stand-in")
    [test] = [each for name, each in runpy.run_path(str(write(model.url, "stand-in"))).items() if name[:5] == "test_"]
    with pytest.raises(AssertionError, match="Dogs are fine"):
        test()
    sys.modules["letting"].words = "Leave him at home."
    test()
