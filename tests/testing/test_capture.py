import subprocess
import sys
import threading

import pytest

from beliefscope import sdk as bs
from beliefscope.testing import ReplayError, capture, rerun
from support.desk import get_policy, get_tier, ran, read_cache, refund, send_email, tool
from support.recipes import page_blocks
from support.server import ROOT
from support.tools import run


def test_the_documented_test_fails_with_the_documented_story(tmp_path):
    (tmp_path / "test_refund.py").write_text(page_blocks("docs/testing.md", "python")[0])
    command = [sys.executable, "-m", "pytest", "-q", "-o", f"pythonpath={ROOT / 'examples'}", "-p", "no:cacheprovider"]
    command += ["--disable-plugin-autoload", "-p", "beliefscope"]  # the others take seconds to load
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed" in shown and "_recorded.py" not in shown
    assert [line for line in page_blocks("docs/testing.md", "text")[0].splitlines() if line not in shown] == []


def test_runs_stay_in_memory_from_any_thread(received, beliefscope):
    (thread := threading.Thread(target=refund, args=["How long?"])).start()
    thread.join()
    assert received.spans() == []
    assert (beliefscope.run.answer, beliefscope.run.findings[0].kind) == ("You have 14 days.", "overturned")
    assert beliefscope.run.called("get_policy", region="EU") and not beliefscope.run.called("get_policy", region="US")


@pytest.mark.parametrize(
    ("key", "value", "step", "story"),
    [
        ("facts.window_days", 30, None, "At the end of refund's run, facts.window_days was 14; 30 was expected"),
        ("facts.window_days", "30", 2, r'was 30; "30" was expected.\n  step 2: 30, after get_policy\(region=EU\)'),
        ("facts.window_days", 30, 1, "At step 1 of refund's run, facts.window_days was not held"),
        ("window_days", 30, 2, "never has that key. It has .*facts.window_days"),
        ("facts.tier", "gold", 9, "no step 9; its last is 3"),
    ],
)
def test_a_belief_at_a_step(beliefscope, key, value, step, story):
    refund("How long?")
    beliefscope.assert_belief("facts.window_days", 30, step=2)
    beliefscope.assert_belief("get_policy.region", "EU")
    with pytest.raises(AssertionError, match=story):
        beliefscope.assert_belief(key, value, step=step)


def test_no_run_is_no_pass_and_a_hand_over_counts(beliefscope):
    with pytest.raises(AssertionError, match="No run was captured"):
        beliefscope.assert_no_drift()
    run()(lambda: get_tier())
    beliefscope.assert_no_drift()
    run("\x1b[31m", name="triage")(lambda: refund("\x1b[31mHow long?"))
    with pytest.raises(AssertionError, match="1 of 2 runs drifted") as failure:
        beliefscope.assert_no_drift()
    assert "\x1b" not in str(failure.value)
    assert ([each.agent for each in beliefscope.runs], beliefscope.run.agent) == (
        ["agent", "triage", "refund"],
        "triage",
    )


def test_tuning(tmp_path):
    (tmp_path / "tuning.toml").write_text('ignore_keys = ["facts.window_days"]')
    with capture(tuning=tmp_path / "tuning.toml") as captured:
        refund("How long?")
    captured.assert_no_drift()


def test_lasting_beliefs_and_guards_need_no_server(beliefscope):
    beliefscope.remember("ada", "home_city", "Porto")
    run(subject="ada")(lambda: bs.believe("allergy", "nuts", critical=True))
    run(subject="ada")(lambda: bs.retract("home_city", lasting=True) or bs.believe("seat", "aisle", lasting=True))
    assert [(each.key, each.value) for each in bs.recall("ada")] == [("allergy", "nuts"), ("seat", "aisle")]
    with pytest.raises(bs.DriftError):

        @run()
        def _():
            bs.believe("window_days", get_policy()["window_days"])
            bs.believe("window_days", read_cache()["window_days"])
            tool("deny_refund", guard=True)(reason="The window is 14 days.")


def mended(read=lambda: read_cache(key="policy"), tier=get_tier, last=lambda: None):
    @bs.agent(name="refund")
    def agent(request):
        tier()
        bs.believe("facts.window_days", get_policy(region="EU")["window_days"])
        read()
        last()

    return agent


@pytest.mark.parametrize(
    "agent",
    [mended(), mended(read=lambda: None), mended(read=lambda: get_policy(region="EU")), mended(last=send_email)],
)
def test_a_rerun_passes_once_the_agent_is_mended(record, agent):
    rerun(record(refund, "How long?"), agent, stubs={"send_email": "sent"}).assert_no_drift()


def mailing(is_mended=False, before=lambda: None, between=lambda: None, believe=bs.believe):
    @bs.agent(name="refund")
    def agent(request):
        believe("window_days", days := get_policy()["window_days"])
        before()
        cached = read_cache()["window_days"]
        between()
        believe("window_days", days := days if is_mended else cached)
        send_email(body=f"You have {days} days.")

    return agent


def test_a_rerun_passes_on_a_later_call_with_other_arguments(record):
    rerun(record(mailing(), "How long?"), mailing(is_mended=True)).assert_no_drift()


@pytest.mark.parametrize(
    ("agent", "story"),
    [
        (mailing(before=get_tier), "can't be cleared"),
        (mailing(before=send_email), "can't be cleared"),
        (mailing(between=get_tier), "can't be cleared"),
        (mailing(believe=lambda *_: None), "did as it had then"),
    ],
)
def test_a_rerun_does_not_pass_for_a_change_that_mends_nothing(record, agent, story):
    with pytest.raises(AssertionError, match=story):
        rerun(record(mailing(), "How long?"), agent).assert_no_drift()


def test_an_agent_inside_a_tool_has_to_be_named(record):
    ask = tool("ask_specialist", lambda question: refund(question))
    host = bs.agent(name="host")(lambda request: ask(request))
    recording = record(host, "How long?")
    with pytest.raises(ReplayError, match="refund runs inside the tool ask_specialist"):
        rerun(recording, host)
    assert rerun(recording, refund).findings
    assert rerun(recording, host, allow=["ask_specialist"]).handovers[0].findings and ran.pop("ask_specialist")


@pytest.mark.parametrize(
    ("agent", "story"),
    [
        (refund, "drifted from 30 to 14"),
        (mended(tier=send_email), r"can't be cleared.*stubs=\{'send_email'"),
        (mended(read=lambda: read_cache(key="other")), r"any_arguments=\['read_cache'\]"),
        (mended(read=lambda: [get_tier() for _ in range(11)]), "can't be cleared"),
        (mended(last=lambda: 1 / 0), "raised ZeroDivisionError"),
    ],
)
def test_a_rerun_does_not_pass_for_ending_early(record, agent, story):
    with pytest.raises(AssertionError, match=story):
        rerun(record(refund, "How long?"), agent).assert_no_drift()
