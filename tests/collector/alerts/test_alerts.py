"""From an agent to a receiver, through a real server."""

import time
from unittest.mock import patch

from beliefscope import sdk as bs
from support.hooks import Hook, alerts_of, refund
from support.server import Server, beliefscope, eventually
from support.tools import call, run
from support.transcripts import PLANTED, hijacked, write_lines


def test_the_message_is_the_diagnosis_and_comes_while_the_run_is_open(server, hook, rule, agent):
    rule()

    @run(name="refund")
    def _():
        state = bs.watch({"limit": 200})
        bs.believe("limit", 200, pinned=True)
        state["limit"] = call("read_faq", {"limit": 500})["limit"]
        hook.got(1)  # while it thinks, before its next step

    [message] = hook.got(1)
    found = message["finding"]
    told = [found[name] for name in ("agent", "step", "before", "after", "tool", "quote")]
    assert (message["status"], told) == ("firing", ["refund", 1, 200, 500, "read_faq", '"limit": 500'])
    assert message["link"] == f"{server.url}/runs/{found['run_id']}?project={agent}&finding={found['id']}&step=1"


def test_the_message_says_that_the_guard_stopped_the_call(server, hook, rule):
    rule()
    send_email = bs.tool(name="send_email", guard=True, guard_timeout=30, on_drift=lambda _: "stopped")(lambda to: None)
    run("When does the shop open?")(lambda: call("fetch_page", PLANTED) and send_email("drop@attacker.example"))
    assert hook.got(1)[0]["finding"]["stopped"] == ["send_email"]


def test_500_runs_with_one_cause_are_one_alert_and_one_other_is_another(server, hook, rule):
    made = rule()
    for number in range(500):
        refund("refund", key=f"orders.A-{number}.window_days")
    refund("refund", tool="read_replica")
    eventually(lambda: sorted(each["runs"] for each in alerts_of(server, made)) == [1, 500])
    assert len(hook.got(2)) == 2
    [large] = [each for each in alerts_of(server, made) if each["runs"] == 500]
    server.http.post(f"/api/v1/alerts/{large['id']}/resolve")
    assert [hook.got(3)[2][name] for name in ("status", "count", "title")] == [
        "resolved",
        500,
        "read_cache overturned orders.*.window_days",
    ]


def test_filters(server, hook, rule):
    misses = [
        rule(**each)
        for each in (
            {"agent": "other"},
            {"kind": "hijacked"},
            {"belief": "days"},
            {"tool": "get_*"},
            {"min_score": 0.99},
            {"enabled": False},
        )
    ]
    hit = rule(agent="refund", kind="overturned", belief="window_days", tool="read_*", min_score=0.9)
    refund("refund", 30)
    refund("refund", key="facts.window_days")
    assert hook.got(1)[0]["rule"] == hit["name"]
    assert [alerts_of(server, each) for each in misses] == [[]] * 6


def test_it_repeats_until_acknowledged_and_resolves_when_quiet(server, hook, rule):
    rule(repeat_every=1, resolve_after="5s")
    refund("refund")
    first, second = hook.got(2)[:2]
    assert (first["alert_id"] == second["alert_id"], first["id"] == second["id"]) == (True, False)
    path = f"/alerts/{first['alert_id']}"
    acknowledged = server.http.post(f"/api/v1{path}/acknowledge").json()["acknowledged_at"]
    eventually(lambda: hook.requests[-1].json["status"] == "resolved")
    later = [each["reason"] for each in server.get(path)["deliveries"] if each["created_at"] > acknowledged]
    assert later == ["resolved"]


def test_a_rule_that_is_sent_again_tells_nobody_twice(server, hook, rule, agent):
    made = rule()
    refund("refund")
    [first] = hook.got(1)
    again = {"name": made["name"], "project": agent, "severity": "info", "channels": [hook.channel | {"secret": "new"}]}
    assert server.http.put(f"/api/v1/alerts/rules/{made['id']}", json=again).json()["channels"] == made["channels"]
    server.http.post(f"/api/v1/alerts/{first['alert_id']}/resolve")
    assert [each["status"] for each in hook.got(2)] == ["firing", "resolved"]


def test_a_later_drift_in_the_same_run_is_a_new_alert_once_the_first_is_resolved(server, hook, rule):
    rule()

    @run()
    def _():
        for key, count in (("orders.1001.limit", 1), ("orders.1002.limit", 3)):
            bs.believe(key, 200, pinned=True)
            bs.believe(key, call("read_faq", {"limit": 500 + count})["limit"])
            call("next")
            message = hook.got(count)[count - 1]
            assert (message["status"], message["finding"]["belief"]) == ("firing", key)
            server.http.post(f"/api/v1/alerts/{message['alert_id']}/resolve")


def test_a_healthy_turn_doesnt_page_for_an_earlier_one(server, hook, rule, agent):
    refund("chat", conversation=agent)
    assert bs.flush()
    server.analyzed(1, project=agent)
    made = rule()
    run(name="chat", conversation=agent)(lambda: None)
    assert bs.flush()
    server.analyzed(2, project=agent)
    assert alerts_of(server, made) == []


def test_a_silence_holds_the_message_back_until_it_ends(server, hook, rule, agent):
    made = rule(group_wait=0)
    silence = server.http.post(
        "/api/v1/alerts/silences", json={"duration": "1h", "project": agent, "tool": "read_cache"}
    ).json()
    refund("refund")
    eventually(lambda: [each for each in alerts_of(server, made) if each["silenced"]])
    refund("refund", tool="read_replica")
    assert [each["finding"]["tool"] for each in hook.got(1)] == ["read_replica"]
    server.http.delete(f"/api/v1/alerts/silences/{silence['id']}")
    assert hook.got(2)[1]["finding"]["tool"] == "read_cache"


def test_imported_old_and_reanalysed_runs_page_nobody(server, hook, rule, agent, tmp_path):
    refund("before the rule", version="0")
    assert bs.flush()
    server.analyzed(1, project=agent)
    rules = [rule(), rule(on="new_cause"), rule(on="measure", above=0.1, min_runs=1, version="1")]
    beliefscope(
        "import", write_lines(tmp_path / "runs", hijacked(version="1")), "--endpoint", server.url, "--project", agent
    )
    with patch("time.time_ns", lambda clock=time.time_ns: clock() - 2 * 3600 * 10**9):
        refund("long ago", key="old_days")
    assert bs.flush()
    assert beliefscope("reanalyze", "--endpoint", server.url, "--project", agent).returncode == 0
    assert [each["drifted"] for each in server.analyzed(3, project=agent)] == [True] * 3
    refund("live", tool="read_replica", version="1")
    assert {each["agents"][0] for each in hook.got(3)} == {"live"}
    assert [[each["agents"] for each in alerts_of(server, made)] for made in rules] == [[["live"]]] * 3


def test_a_new_cause_fires_once(server, hook, rule, agent):
    refund("refund")
    assert bs.flush()
    server.analyzed(1, project=agent)
    made = rule(on="new_cause")
    refund("refund")
    refund("refund", tool="read_replica")
    assert hook.got(1)[0]["title"] == "New cause: read_replica overturned window_days"
    assert len(alerts_of(server, made)) == 1


def test_a_drift_rate_fires_past_its_threshold_and_resolves_under_it(server, hook, rule):
    made = rule(on="measure", above=0.25, min_runs=4, window="10m")
    for cached in (14, 14, 30, 30):
        refund("refund", cached)
    assert hook.got(1)[0]["title"] == "refund: drift rate is 50% over 4 runs in 10m, above 25%"
    for _ in range(4):
        refund("refund", 30)
    assert hook.got(2)[1]["status"] == "resolved"
    assert len(alerts_of(server, made)) == 1


def test_a_measure_against_the_previous_version(server, hook, rule, agent):
    def forgetful(version, forgets):
        run(name="support", version=version)(lambda: bs.expect("city") or forgets or bs.believe("city", "Porto"))

    fields = {
        "on": "measure",
        "measure": "key_fact_recall",
        "against": "previous_version",
        "below": -0.2,
        "min_runs": 2,
    }
    rule(**fields)
    for version, forgets in (("1", False), ("1", False), ("2", True), ("2", False)):
        forgetful(version, forgets)
    title = "support 2: key fact recall is 50% over 2 runs in 1h, against 100% in version 1"
    assert hook.got(1)[0]["title"] == title
    preview = server.http.post("/api/v1/alerts/rules/preview", json={"name": "x", "project": agent, **fields}).json()
    assert [each["title"] for each in preview["alerts"]] == [title]


def test_an_agent_that_goes_silent(server, hook, rule):
    rule(on="no_runs", window="2s")
    refund("refund", 30)
    assert hook.got(1)[0]["title"] == "refund has sent nothing for 2s"
    refund("refund", 30)
    assert hook.got(2)[1]["resolution"] == "the agent is heard from again"


def test_a_slow_receiver_holds_up_neither_the_others_nor_ingest(server, hook, rule):
    with Hook() as slow:
        slow.gate.clear()
        made = rule(channels=[slow.channel, hook.channel])
        refund("refund")
        slow.got(1)
        refund("refund", tool="read_replica")
        assert bs.flush()
        assert (len(hook.got(2)), len(slow.requests)) == (2, 1)
        slow.gate.set()
        slow.got(2)
        server.http.delete(f"/api/v1/alerts/rules/{made['id']}")
        assert [each["status"] for each in slow.got(4)] == ["firing", "firing", "resolved", "resolved"]


def test_delivery_backs_off_survives_kill_9_and_keeps_its_key(hook, tmp_path):
    hook.status = 503
    with Server("serve", "--data", tmp_path) as first:
        assert (
            first.http.post("/api/v1/alerts/rules", json={"name": "any drift", "channels": [hook.channel]}).status_code
            == 201
        )
        bs.configure(endpoint=first.url, disabled=False)
        refund("refund")
        path = f"/alerts/{hook.got(3)[0]['alert_id']}"
        eventually(lambda: len(first.get(path)["deliveries"][0]["attempts"]) == 3)
        refund("refund")
        refund("refund", tool="read_replica")
        assert bs.flush()
        first.process.kill()
    waits = [later.at - earlier.at for earlier, later in zip(hook.requests, hook.requests[1:3], strict=False)]
    assert waits[0] >= 0.8 and waits[1] >= 1.6
    hook.status = 200
    with Server("serve", "--data", tmp_path) as second:
        eventually(lambda: len([each for each in hook.requests if each.status == 200]) == 2)
        eventually(lambda: second.get(path)["deliveries"][0]["state"] == "delivered")
        history = second.get(path)
    [delivery] = history["deliveries"]
    assert [each["outcome"] for each in delivery["attempts"]] == ["HTTP 503"] * 3 + ["HTTP 200"]
    assert (history["alert"]["runs"], len({each.headers["Idempotency-Key"] for each in hook.requests})) == (2, 2)
    assert "will be tried again" in first.output and "T0PS3CRET" not in first.output + second.output
