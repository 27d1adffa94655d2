"""Rules that are changed, also while their alerts fire."""

import random
from contextlib import suppress

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from beliefscope import sdk as bs
from support.hooks import alerts_of, change, failing, refund, settled
from support.server import eventually

RULES = "/api/v1/alerts/rules"


def resolve(server, alert_id):
    server.http.post(f"/api/v1/alerts/{alert_id}/resolve")
    return settled(server, alert_id)


def test_a_rule_that_leaves_a_shared_channel_keeps_its_own_url(server, hook, rule):
    first = rule(agent="a", channels=[hook.at("a")])
    second = rule(agent="b", channels=first["channels"])
    change(server, second, channels=[hook.at("b")])
    change(server, second, severity="info")
    refund("b")
    hook.got(1)
    assert hook.taken() == [("b", "firing")]


def test_after_any_edits_each_id_stands_for_the_url_and_secret_it_was_shown_for(server, hook, rule):
    rng = random.Random(17)
    rules = [rule(channels=[hook.at("a") | {"secret": "first"}]) for _ in range(3)]
    meant = {each["id"]: [("a", "first")] for each in rules}

    def sent(path, body=None):
        hook.requests.clear()
        assert server.http.post(path, json=body).status_code == 200
        return sorted((each.path[-1], signer_of(each)) for each in hook.requests)

    def signer_of(request):
        for secret in ("first", "second"):
            with suppress(WebhookVerificationError):
                return Webhook(secret.encode()).verify(request.body, dict(request.headers)) and secret
        return None

    for step in range(24):
        at = step // 2 % len(rules)
        saved = [pair for each in rules for pair in zip(each["channels"], meant[each["id"]], strict=True)]
        whole = [(hook.at(path) | {"secret": key}, (path, key)) for path in "abc" for key in ("first", "second")]
        # A rule takes channels that rules have, and then gets its own.
        chosen = {means: given for given, means in rng.sample(whole if step % 2 else saved, rng.randint(1, 2))}
        assert sent(f"{RULES}/test", {"name": "tried", "channels": list(chosen.values())}) == sorted(chosen)
        change(server, rules[at], channels=list(chosen.values()))
        rules[at] = change(server, rules[at], severity=rng.choice(["info", "error"]))
        meant[rules[at]["id"]] = list(chosen)
        assert sent(f"{RULES}/{rules[at]['id']}/test") == sorted(chosen)


def test_a_saved_channel_can_be_renamed_but_not_pointed_elsewhere(server, hook, rule):
    first = rule()
    [shown] = first["channels"]
    second = rule(channels=[shown | {"name": "ops"}])
    assert (second["channels"][0]["name"], server.get(f"/alerts/rules/{first['id']}")) == ("ops", first)
    reply = server.http.put(f"{RULES}/{first['id']}", json=first | {"channels": [shown | {"destination": "x.example"}]})
    assert (reply.status_code, reply.json()["detail"][0]["loc"][-1]) == (422, "destination")


@pytest.mark.parametrize("answer", [(410, {}, b""), (404, {"Retry-After": "3600"}, b"")])
@pytest.mark.parametrize("wrong", ["url", "secret"])
def test_correcting_a_channel_delivers_the_firing_alert_once(server, hook, rule, answer, wrong):
    hook.answers.append(answer)
    made = rule(channels=[hook.at("wrong") if wrong == "url" else hook.at("right") | {"secret": "wrong"}], group_wait=0)
    refund("refund")
    alert_id = failing(server, made)
    change(server, made, channels=[hook.at("right")])
    hook.got(2)
    change(server, made, channels=[hook.at("right") | {"secret": "newer"}])
    resolve(server, alert_id)
    assert hook.taken() == [("right", "firing"), ("right", "resolved")]
    assert alert_id not in server.get("/alerts")["undelivered"]


def test_an_acknowledgement_reaches_the_incident_of_a_routing_key_that_was_replaced(server, hook, rule):
    old, new = ({"type": "pagerduty", "url": hook.url, "routing_key": each * 32} for each in "on")
    made = rule(channels=[old], group_wait=0)
    refund("refund")
    [first] = hook.got(1)
    change(server, made, channels=[new])
    hook.got(2)
    server.http.post(f"/api/v1/alerts/{first['dedup_key']}/acknowledge")
    assert sorted((each["routing_key"][0], each["event_action"]) for each in hook.got(4)) == [
        (key, action) for key in "no" for action in ("acknowledge", "trigger")
    ]


def test_a_channel_that_is_replaced_hears_only_of_the_end(server, hook, rule):
    made = rule(channels=[hook.at("old")], group_wait=0)
    refund("refund")
    [first] = hook.got(1)
    change(server, made, channels=[hook.at("new")])
    hook.got(2)
    refund("later")
    eventually(lambda: alerts_of(server, made)[0]["runs"] == 2)
    resolve(server, first["alert_id"])
    assert sorted(hook.taken()) == [("new", "firing"), ("new", "resolved"), ("old", "firing"), ("old", "resolved")]
    assert [each.path[-3:] for each in hook.requests if b"later" in each.body] == ["new"]


def test_narrowing_ends_what_the_rule_now_excludes_and_tells_only_who_knew(server, hook, rule):
    narrower = [{"agent": "other"}, {"version": "2"}, {"kind": "hijacked"}, {"tool": "get_*"}, {"belief": "iban"}]
    narrower += [{"min_score": 0.99}, {"enabled": False}, {"on": "new_cause"}]
    rules = [rule(channels=[hook.at("told")], group_wait=0) for _ in narrower]
    kept = rule(channels=[hook.at("kept")], group_wait=0)
    refund("refund", version="1")
    hook.got(len(rules) + 1)
    change(server, kept, agent="refund", version="1", tool="read_*")
    for made, fields in zip(rules, narrower, strict=True):
        change(server, made, **fields, channels=[hook.at("told"), hook.at("added")])
    hook.got(2 * len(rules) + 1)
    assert sorted(hook.taken()) == [("kept", "firing"), *[("told", "firing")] * 8, *[("told", "resolved")] * 8]
    assert [each["state"] for each in alerts_of(server, kept)] == ["firing"]


@pytest.mark.parametrize("fields", [{"agent": "first"}, {"version": "1"}, {"belief": "orders.1001.days"}])
def test_an_alert_lives_on_with_the_runs_that_still_fit(server, hook, rule, agent, fields):
    made = rule(group_wait=0)
    refund("first", key="orders.1001.days", version="1")
    [first] = hook.got(1)
    refund("second", key="orders.1002.days", version="2")
    assert bs.flush() and server.analyzed(2, project=agent)
    change(server, made, **fields, channels=[hook.channel, hook.at("added")])
    message = hook.got(2)[1]
    assert hook.taken()[1:] == [("added", "firing")]
    assert [message[name] for name in ("alert_id", "agents", "count", "finding")] == [
        *(first["alert_id"], ["first"], 1, first["finding"])
    ]


def test_a_window_is_judged_again_when_its_rule_changes(server, hook, rule, agent):
    refund("refund")
    assert bs.flush() and server.analyzed(1, project=agent)
    narrower = [{"agent": "other"}, {"min_runs": 5}, {"above": 1.0}, {"version": "2"}]
    measure = {"on": "measure", "above": 0.5, "min_runs": 1, "window": "10m"}
    rules = [rule(**measure, channels=[hook.at("told")]) for _ in narrower]
    kept = rule(**measure, channels=[hook.at("kept")])
    hook.got(5)
    for made, fields in zip(rules, narrower, strict=True):
        change(server, made, **fields, channels=[hook.at("told"), hook.at("added")])
    change(server, kept, above=0.6, channels=[hook.at("kept"), hook.at("also")])
    hook.got(10)
    assert sorted(hook.taken()[5:]) == [("also", "firing"), *[("told", "resolved")] * 4]


@pytest.mark.parametrize("fields", [{"enabled": False}, {"agent": "other"}])
def test_a_waiting_message_of_an_excluded_alert_is_never_sent(server, hook, rule, fields):
    hook.answers.append((503, {"Retry-After": "3600"}, b""))
    made = rule(group_wait=0)
    refund("refund")
    alert_id = failing(server, made)
    change(server, made, **fields)
    eventually(lambda: alerts_of(server, made)[0]["state"] == "resolved")
    assert (settled(server, alert_id), hook.taken()) == ([("firing", "cancelled"), ("resolved", "cancelled")], [])
