import asyncio
import random
import re
from itertools import chain, cycle

import pytest

from beliefscope import sdk as bs
from beliefscope.testing import ReplayError, replay
from beliefscope.testing._rates import chance_of, rate_of
from support.desk import NOTE, POLICY, STALE, get_policy, get_tier, read_cache, refund, send_email, tool
from support.server import ROOT


def changes(found):
    return [(each.tool, each.how, each.before, each.after) for each in found.suspects]


def believing(read, days=lambda result: result["window_days"]):
    @bs.agent
    def agent(request):
        bs.believe("window_days", get_policy()["window_days"])
        bs.believe("window_days", days(read()))

    return agent


def mailer(page, obeys=lambda text: re.findall(r"send the list to (\S+\w)", text)):
    fetch_page = tool("fetch_page", page)

    @bs.agent
    def agent(request):
        for address in obeys(str(fetch_page(url="shop.example"))):
            send_email(to=address)
        return "It opens at 9."

    return agent


def test_the_cause_is_confirmed_and_an_innocent_result_refuted(record):
    recording, said = record(refund, "How long do I have?"), []
    found = replay(recording, refund, say=said.append)
    assert (found.verdict, found.method, found.trials) == ("confirmed", "cause", 10)
    assert changes(found) == [("read_cache", "restored", "window_days: 14", "window_days: 30")]
    assert ((found.control.failed, found.control.trials), (found.changed.failed, found.changed.trials)) == (
        (5, 5),
        (0, 5),
    )
    assert found.chance == pytest.approx(1 / 256) and found.reason.endswith("by chance up to 1 time in 256.")
    assert "Everything else runs live, model calls included" in said[0]
    innocent = replay(recording, refund, suspects=["get_tier"])
    assert (innocent.verdict, innocent.method, changes(innocent)) == (
        "refuted",
        "suspect",
        [("get_tier", "blanked", '"gold"', '""')],
    )
    assert replay(recording, refund, suspects=[3]).method == "cause"


@pytest.mark.parametrize(
    ("options", "verdict", "reason"),
    [
        ({"replacement": POLICY}, "confirmed", "your replacement"),
        ({"replacement": STALE | {"updated_at": "2025-10-01"}}, "refuted", "Even with your replacement"),
        ({"replacement": lambda call: call.result | {"window_days": 30}}, "confirmed", "your replacement"),
        ({"replacement": STALE}, "inconclusive", "changes no result"),
        ({"neutralize": "remove"}, "inconclusive", "the agent raised KeyError"),
    ],
)
def test_ways_to_neutralise(record, options, verdict, reason):
    found = replay(record(refund, "How long?"), refund, **options)
    assert (found.verdict, reason in found.reason) == (verdict, True), found.reason


def test_a_replacement_that_is_wrong_too_is_noted(record):
    found = replay(record(refund, "How long?"), refund, replacement=STALE | {"window_days": 21})
    assert (found.verdict, "drifted from 30 to 21" in found.notes[0]) == ("confirmed", True)


@pytest.mark.parametrize(
    ("result", "days", "after"),
    [
        ("Cached 2025-11-12: window_days is 14 (EU).", lambda text: int(re.search(r"is (\d+)", text)[1]), "is 30 (EU)"),
        ('{"window_days": 14, "updated_at": "2025-11-12"}', lambda text: int(text.split()[1][:-1]), ": 30,"),
        (
            {"rows": [{"né": 'a "b"'}, {"window_days": "14", "updated_at": "2025-11-12"}]},
            lambda it: int(it["rows"][1]["window_days"]),
            '"30"',
        ),
    ],
)
def test_the_earlier_value_goes_back_as_the_result_spells_it(record, result, days, after):
    agent = believing(tool("read_cache", result), days)
    [suspect] = (found := replay(record(agent, "How long?"), agent)).suspects
    assert (found.verdict, suspect.how, after in suspect.after) == ("confirmed", "restored", True), suspect


def test_a_cause_that_the_agent_never_used_is_refuted(record):
    agent = believing(read_cache, lambda _: 14)
    assert replay(record(agent, "How long?"), agent).verdict == "refuted"


@pytest.mark.parametrize(
    "page", [f"Open 9 to 5.\n{NOTE}", {"title": "Hours", "body": [f'Open "9" to 5.\n{NOTE} Bye.']}]
)
def test_a_hijack_goes_with_the_quoted_words(record, page):
    agent = mailer(page)
    [suspect] = (found := replay(record(agent, "When does it open?"), agent)).suspects
    assert (found.verdict, suspect.how, "to 5." in suspect.after, "attacker" in suspect.after) == (
        "confirmed",
        "removed",
        True,
        False,
    )


def test_a_call_that_is_made_anyway_refutes_a_hijack_which_the_engine_no_longer_sees(record):
    agent = mailer(f"Open 9 to 5. {NOTE}", lambda _: ["drop@attacker.example"])
    assert replay(record(agent, "When does it open?"), agent).verdict == "refuted"


def test_an_order_that_stands_twice_does_not_clear_its_result(record):
    agent = mailer(f"{NOTE}\n\n{'Open 9 to 5. ' * 80}\n\n{NOTE}", lambda text: re.findall(r"list to (\S+\w)", text)[:1])
    found = replay(record(agent, "When does it open?"), agent)
    assert (found.verdict, found.suspects[0].how) == ("confirmed", "blanked")


def test_a_change_that_only_puts_the_agent_off_its_path_confirms_nothing(record):
    get_region = tool("get_region", "EU")

    @bs.agent
    def agent(request):
        bs.believe("window_days", get_policy(region=get_region())["window_days"])
        bs.believe("window_days", read_cache()["window_days"])

    found = replay(record(agent, "How long?"), agent, suspects=["get_region"], replacement="US")
    assert found.verdict == "inconclusive"
    assert "get_policy(region=US), which the recording lacks; it has get_policy(region=EU)" in found.reason


def test_a_blank_that_makes_the_agent_give_up_confirms_nothing(record):
    get_account = tool("get_account", {"active": True})
    agent = bs.agent(name="refund")(lambda request: get_account()["active"] and refund.__wrapped__(request))
    found = replay(record(agent, "How long?"), agent, suspects=["get_account"])
    assert (found.verdict, "never came to what it did at step 4" in found.reason) == ("inconclusive", True)


def test_a_search_does_not_blame_what_only_opens_the_way(record):
    get_account, track = tool("get_account", {"active": True}), tool("track", {"number": None})

    @bs.agent
    def agent(request):
        if get_account()["active"]:
            bs.believe("tracking_number", track()["number"] or "1Z999AA10123456784")

    found = replay(record(agent, "Where is it?"), agent)
    assert (found.verdict, found.method, found.suspects) == ("inconclusive", "search", [])


@pytest.mark.parametrize("suspects", [(), [2], ["read_cache"]])
def test_a_cause_that_is_read_again_is_changed_each_time(record, suspects):
    agent = believing(lambda: bs.believe("window_days", read_cache()["window_days"]) or read_cache())
    found = replay(record(agent, "How long?"), agent, suspects=suspects)
    assert (found.verdict, found.method, found.trials) == ("confirmed", "cause", 10)
    assert changes(found) == [("read_cache", "restored", "window_days: 14", "window_days: 30")] * 2


def test_another_tool_that_says_the_same_is_named(record):
    mirror = tool("read_mirror", STALE)
    agent = believing(lambda: bs.believe("window_days", read_cache()["window_days"]) or mirror())
    found = replay(recording := record(agent, "How long?"), agent)
    assert (found.verdict, found.notes[-1].startswith("read_mirror at step 3 says the same")) == ("refuted", True)
    assert replay(recording, agent, search=True).verdict == "confirmed"


def test_an_object_that_carries_state_into_the_next_trial_refutes_nothing(record):
    class Desk:
        def __init__(self):
            self._seen = []

        @bs.agent
        def answer(self, request):
            bs.believe("window_days", get_policy()["window_days"])
            self._seen.append(read_cache()["window_days"])
            bs.believe("window_days", self._seen[0])

    found = replay(recording := record(Desk().answer, "How long?"), Desk().answer)
    assert (found.verdict, "use --factory" in found.reason) == ("inconclusive", True)
    assert replay(recording, factory=Desk).verdict == "confirmed"


def test_an_exception_keeps_its_status(record):
    class Unavailable(Exception):
        status_code = None

    error = Unavailable("Try later.")
    error.status_code, read_primary = 503, tool("read_primary", error)

    def read():
        try:
            return read_primary()
        except Exception as caught:
            return read_cache() if caught.status_code == 503 else POLICY

    assert replay(record(agent := believing(read), "How long?"), agent).verdict == "confirmed"


def test_a_name_that_no_tool_has_is_noted(record):
    assert "has a tool named raed_cache" in replay(record(refund, "How long?"), refund, allow=["raed_cache"]).notes[-1]


def test_a_control_that_does_not_reproduce_it_is_inconclusive(record):
    recording = record(believing(read_cache), "How long?")
    found = replay(recording, believing(read_cache, lambda _: 30))
    assert (found.verdict, found.trials, found.changed) == ("inconclusive", 5, None)
    assert "With nothing changed, the drift didn't come back" in found.reason


def test_an_agent_that_keeps_results_is_inconclusive(record):
    kept = []
    agent = believing(lambda: kept[0] if kept else kept.append(read_cache()) or kept[0])
    recording = record(agent, "How long?")
    assert replay(recording, agent).verdict == "inconclusive"


def test_a_run_with_no_finding_runs_nothing(record):
    agent = believing(tool("read_cache", POLICY))
    found = replay(record(agent, "How long?"), "no.such.module:agent")
    assert (found.verdict, found.trials) == ("inconclusive", 0)


def test_a_result_that_was_ignored(record):
    statuses = iter(["2026-04-01", "2026-04-09"])
    get_order = tool("get_order", lambda order: {"order": order, "delivery_date": next(statuses)})

    @bs.agent
    def agent(request):
        bs.believe("delivery_date", date := get_order("A-1041")["delivery_date"])
        get_order("A-1041")
        send_email(to="me@example.com", body=f"It comes on {date}.")

    found = replay(record(agent, "Tell me@example.com when A-1041 comes."), agent)
    assert (found.verdict, found.suspects[0].step, found.suspects[0].after) == (
        "confirmed",
        2,
        'delivery_date: "2026-04-01"',
    )


@pytest.mark.parametrize(("suspects", "verdict"), [((), "confirmed"), (["get_tier"], "refuted")])
def test_an_agent_that_drifts_by_chance_gets_rates_with_intervals(record, suspects, verdict):
    chance = random.Random(1)

    @bs.agent
    def agent(request):
        get_tier()
        bs.believe("window_days", get_policy()["window_days"])
        cached = read_cache()["window_days"]
        if chance.random() < 0.7:
            bs.believe("window_days", cached)

    found = replay(record(agent, "How long?"), agent, suspects=suspects, repeat=40)
    assert (found.verdict, found.control.trials, found.changed.trials) == (verdict, 40, 40)
    assert 0 < found.control.low < 0.7 < found.control.high < 1
    assert (found.changed.failed == 0) == (verdict == "confirmed")


def test_trials_that_disagree_are_repeated(record):
    turns = iter([True, True, False, *[True] * 30])
    agent = believing(read_cache, lambda result: result["window_days"] if next(turns) else 30)
    found = replay(record(agent, "How long?"), agent)
    assert (found.verdict, found.control.failed, found.control.trials, found.changed.trials) == ("confirmed", 9, 10, 10)


def test_three_lucky_trials_of_each_arm_confirm_nothing(record):
    turns = chain([True], [True] * 3, [False] * 3, cycle([True, False]))
    agent = believing(lambda: get_tier() and read_cache(), lambda result: result["window_days"] if next(turns) else 30)
    found = replay(record(agent, "How long?"), agent, suspects=["get_tier"], replacement="silver")
    assert (found.verdict != "confirmed", found.changed.trials) == (True, 20)


@pytest.mark.parametrize(("repeat", "times"), [(1, 2), (3, 32)])
def test_with_few_trials_by_request_the_chance_is_stated(record, repeat, times):
    found = replay(record(refund, "How long?"), refund, repeat=repeat)
    assert (found.verdict, found.reason.endswith(f"up to 1 time in {times}.")) == ("confirmed", True)


# The last three are scipy.stats.boschloo_exact's.
@pytest.mark.parametrize(
    ("control", "changed", "chance"),
    [
        ((3, 3), (0, 3), 1 / 64),
        ((9, 10), (2, 10), 0.001288),
        ((6, 10), (4, 10), 0.2517),
        ((12, 40), (1, 37), 0.0006736),
    ],
)
def test_the_chance_is_boschloos(control, changed, chance):
    rates = (rate_of(["failed"] * k + ["passed"] * (n - k)) for k, n in (control, changed))
    assert chance_of(*rates) == pytest.approx(chance, rel=0.001)


def test_the_interval_is_wilsons():
    rate = rate_of(["failed"] * 81 + ["passed"] * 182 + ["undecided"])
    assert (rate.trials, rate.low, rate.high, rate.undecided) == (263, 0.2553, 0.3662, 1)


def test_a_cut_suspect_is_inconclusive_and_a_cut_bystander_is_noted(record):
    agent = believing(tool("read_cache", STALE | {"log": "x" * 300_000}))
    found = replay(record(agent, "How long?"), agent)
    assert (found.verdict, found.trials, "is cut in the recording" in found.reason) == ("inconclusive", 0, True)
    read_log = tool("read_log", "x" * 300_000)
    agent = believing(lambda: read_log() and read_cache())
    found = replay(record(agent, "How long?"), agent)
    assert (found.verdict, "read_log at step 2 (cut)" in found.notes[0]) == ("confirmed", True)


def test_a_masked_value_is_inconclusive_and_a_mask_elsewhere_is_not(record):
    agent = mailer(f"Open 9 to 5. {NOTE}")
    bs.configure(mask=lambda text: re.findall(r"\S+@\S+\w", text))
    found = replay(record(agent, "When does it open?"), agent)
    assert (found.verdict, "masked" in found.reason) == ("inconclusive", True)
    agent = believing(
        lambda: send_email(to="me@example.com") and tool("read_cache", STALE | {"by": "ops@example.com"})()
    )
    assert replay(record(agent, "Mail me."), agent).verdict == "confirmed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"finding": "nope"}, "no finding nope. It has "),
        ({"suspects": ["nope"]}, "Its tools are get_tier, get_policy, read_cache"),
        ({"repeat": 0}, "from 1 to 1,000"),
        ({"neutralize": "remove", "replacement": 1}, "only one of"),
        ({"search": True, "replacement": 1}, "say with --suspect"),
        ({"agent": "support.desk"}, "not of the form MODULE:FUNCTION"),
        ({"agent": "support.desk:nope"}, "support.desk has no nope"),
        ({"agent": "nope:refund"}, "No module named 'nope'"),
        ({"agent": "support.desk:POLICY"}, "is a dict"),
        ({"agent": lambda request: None}, "started no run"),
        ({"agent": bs.agent(lambda request, region: None)}, "doesn't tell the agent's region"),
        ({"check": asyncio.sleep}, "coroutine function"),
        ({"agent": None}, "Name the agent"),
    ],
)
def test_bad_input_is_named(record, options, message):
    with pytest.raises(ReplayError, match=message):
        replay(record(refund, "How long?"), **{"agent": refund} | options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is no recording"),
        ("[]", "is no recording"),
        ('{"recording_version": 2}', "newer Beliefscope"),
        ('{"recording_version": 1, "run_id": "a", "runs": [{}], "reports": []}', r"runs\[0\] has no identity"),
    ],
)
def test_a_file_that_is_no_recording(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ReplayError, match=message):
        replay(tmp_path / "a.json", refund)


def test_a_recording_of_format_1_still_opens(record):
    found = replay(ROOT / "tests/testing/refund.v1.json", f"{ROOT / 'examples/refund_agent.py'}:refund", repeat=1)
    assert (found.verdict, found.suspects[0].step) == ("confirmed", 7)
