import pytest

from beliefscope.collector.alerts.silences import names_a_cause
from beliefscope.schemas.belief import pattern_of
from support.hooks import alerts_of, change, failing, refund, settled
from support.server import eventually

SILENCES = "/api/v1/alerts/silences"


@pytest.fixture
def silence(server, agent):
    def make(**fields):
        reply = server.http.post(SILENCES, json={"duration": "1h", "project": agent, **fields})
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    return make


def muted(server, made, count):
    """By the latest finding's tool and belief, once each of this many alerts is either sent or silenced."""

    def listed():
        alerts = [each for each in alerts_of(server, made) if each["silenced"] or each["told"]]
        return len(alerts) == count and alerts

    return {(each["finding"]["tool"], each["finding"]["belief"]) for each in eventually(listed) if each["silenced"]}


RUNS = [("read_*", "facts.1001"), ("read_*", "facts.iban"), ("read_cache", "facts.1001"), ("read_*", "old.facts.iban")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"belief": "facts.*"}, [0, 2]),
        ({"kind": "overturned", "tool": "read_*", "belief": "facts.*"}, [0]),
        ({"kind": "overturned", "tool": "read_*", "belief": "facts.iban"}, [1]),
        ({"belief": "facts.*", "exact": False}, [0, 1, 2]),
        ({"tool": "read_*", "belief": "iban"}, [1, 3]),
    ],
)
def test_a_cause_is_text_and_anything_else_a_pattern(server, rule, silence, fields, expected):
    made = rule(group_wait=0)
    silence(**fields)
    for tool, key in RUNS:
        refund("refund", tool=tool, key=key)
    assert muted(server, made, len(RUNS)) == {RUNS[at] for at in expected}


@pytest.mark.parametrize(
    "key", ["facts.1001", "users.ada@x.plan", "order #W7731 · status", "ZFAQXY · seat", "booking 7"]
)
def test_every_form_of_a_cause_with_its_id_left_out_is_known(key):
    assert names_a_cause(None, None, pattern_of(key))


def test_an_exact_rule_fires_on_its_cause_alone(server, hook, rule):
    made = rule(belief="rows[0].*", exact=True, group_wait=0)
    for key in ("rows[0].iban", "rows0.1001", "rows[0].1001"):
        refund("refund", key=key)
    assert (hook.got(1)[0]["finding"]["belief"], len(alerts_of(server, made))) == ("rows[0].1001", 1)


def test_a_silence_stays_with_its_rule_when_that_is_renamed(server, hook, rule, silence):
    made = rule(group_wait=0)
    silence_id = silence(rule=made["name"])
    change(server, made, name=f"{made['name']} renamed")
    namesake = rule(name=made["name"], group_wait=0)
    refund("refund")
    assert (muted(server, made, 1), muted(server, namesake, 1)) == ({("read_cache", "window_days")}, set())
    assert [each["rule"] for each in server.get("/alerts/silences") if each["id"] == silence_id] == [
        f"{made['name']} renamed"
    ]


@pytest.mark.parametrize("is_over", [False, True])
def test_a_waiting_message_is_sent_after_the_silence_if_its_alert_still_fires(server, hook, rule, silence, is_over):
    hook.answers.append((503, {"Retry-After": "3600"}, b""))
    made = rule(channels=[hook.at("ops")], group_wait=0)
    refund("refund")
    alert_id = failing(server, made)
    silence_id = silence()
    assert (settled(server, alert_id), hook.taken()) == ([("firing", "cancelled")], [])
    if is_over:
        server.http.post(f"/api/v1/alerts/{alert_id}/resolve")
    server.http.delete(f"{SILENCES}/{silence_id}")
    assert settled(server, alert_id)[1:] == [("resolved", "cancelled") if is_over else ("firing", "delivered")]
    assert hook.taken() == [("ops", "firing")] * (not is_over)


def test_a_page_that_was_under_way_is_resolved_during_the_silence(server, hook, rule, silence):
    hook.gate.clear()
    rule(channels=[hook.at("ops")], group_wait=0)
    refund("refund")
    alert_id = hook.got(1)[0]["alert_id"]
    silence()
    server.http.post(f"/api/v1/alerts/{alert_id}/resolve")
    hook.gate.set()
    assert settled(server, alert_id) == [("firing", "delivered"), ("resolved", "delivered")]
