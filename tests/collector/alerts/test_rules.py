import re
import time
from datetime import timedelta
from unittest.mock import patch

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.alerts.rule_file import read_rules
from support.hooks import refund
from support.server import ROOT, Server, beliefscope, eventually

RULES = "/api/v1/alerts/rules"


@pytest.mark.parametrize(
    ("change", "field", "reason"),
    [
        ({"name": " "}, "name", "at least 1 character"),
        ({"kind": "hijaked"}, "kind", "did you mean hijacked"),
        ({"agnet": "refund"}, "agnet", "Extra"),
        ({"min_score": 2}, "min_score", "less than or equal to 1"),
        ({"repeat_every": "soon"}, "repeat_every", "15m"),
        ({"window": "1h"}, "window", 'on = "measure" or "no_runs"'),
        ({"on": "measure"}, "below", "give above, below or both"),
        ({"on": "measure", "above": 10}, "above", "0.1 stands for 10%"),
        ({"on": "measure", "against": "previous_version", "below": 0.1}, "below", "-0.1"),
        ({"channels": []}, "channels", "at least one"),
        ({"channels": [{"type": "pigeon"}]}, 0, "webhook, slack, pagerduty or email"),
        ({"channels": [{"type": "slack", "url": "file:///T0PS3CRET"}]}, "url", "http://"),
        ({"channels": [{"id": "nothing"}]}, "id", "no stored rule"),
    ],
)
def test_an_invalid_rule_is_refused_with_the_field_and_the_old_one_stays(server, hook, change, field, reason):
    good = {"name": "kept", "project": "none", "channels": [hook.channel]}
    saved = server.http.post(RULES, json=good).json()
    reply = server.http.put(f"{RULES}/{saved['id']}", json=good | change)
    assert server.get(f"/alerts/rules/{saved['id']}") == saved
    server.http.delete(f"{RULES}/{saved['id']}")
    [fault] = reply.json()["detail"]
    assert (reply.status_code, fault["loc"][-1], reason in fault["msg"], "T0PS3CRET" in reply.text) == (
        422,
        field,
        True,
        False,
    )


def test_secrets_never_come_back_and_need_not_be_sent_again(server, hook):
    channels = [
        hook.channel | {"secret": "T0PS3CRET"},
        {"type": "pagerduty", "url": hook.url, "routing_key": "T0PS3CRET".ljust(32, "x")},
    ]
    made = server.http.post(RULES, json={"name": "secret", "project": "none", "channels": channels})
    path = f"{RULES}/{made.json()['id']}"
    changed = server.http.put(path, json=made.json() | {"min_score": 0.8})
    hook.answers.append((500, {}, hook.url.encode()))
    tested, listed = server.http.post(f"{path}/test"), server.http.get(RULES)
    server.http.delete(path)
    assert sorted(each["outcome"] for each in tested.json()) == ["HTTP 200", "HTTP 500"]
    assert (changed.json()["min_score"], any("webhook-signature" in each.headers for each in hook.requests)) == (
        0.8,
        True,
    )
    assert not [each.text for each in (made, changed, tested, listed) if "T0PS3CRET" in each.text]


def test_the_preview_is_of_the_last_week_and_sends_nothing(server):
    bs.configure(endpoint=server.url, disabled=False, project="previewed")
    for hours, tool in (
        (240, "read_cache"),
        (100, "read_cache"),
        (99, "read_cache"),
        (50, "read_cache"),
        (5, "read_replica"),
    ):
        ago = timedelta(hours=hours) // timedelta(microseconds=1) * 1000
        with patch("time.time_ns", lambda ago=ago, clock=time.time_ns: clock() - ago):
            refund("refund", tool=tool)
    assert bs.flush()
    server.analyzed(5, project="previewed")

    def preview(**rule):
        reply = server.http.post(f"{RULES}/preview", json={"name": "x", "project": "previewed", **rule})
        return [(each["title"].partition(" overturned")[0], each["runs"]) for each in reply.json()["alerts"]]

    assert preview() == [("read_replica", 1), ("read_cache", 1), ("read_cache", 2)]
    assert preview(on="new_cause") == [("New cause: read_replica", 1)]
    assert preview(on="measure", above=0.5, window="6h", min_runs=2) == [
        ("refund: drift rate is 100% over 2 runs in 6h, above 50%", 2)
    ]
    assert preview(on="no_runs", window="1d") == [("refund has sent nothing for 1d", 0)] * 2


def test_a_rules_file_is_followed_and_a_bad_one_changes_nothing(hook, tmp_path, monkeypatch):
    file, text = (
        tmp_path / "alerts.toml",
        '[[rules]]\nname = "%s"\n%s\nchannels = [{type = "webhook", url = "${HOOK}"}]\n',
    )
    file.write_text(text % ("first", ""))
    refused = beliefscope("serve", "--port", "0", "--data", tmp_path, "--alerts", file)
    assert (
        refused.returncode,
        "rules[0].channels[0].url: the environment variable HOOK is not set" in refused.stderr,
    ) == (1, True)
    monkeypatch.setenv("HOOK", hook.url)
    with Server("serve", "--data", tmp_path, "--alerts", file, "--public-url", "https://drift.example/") as server:
        file.write_text(text % ("second", "min_score = 7"))
        assert "rules[0].min_score: Input should be" in eventually(lambda: server.get("/alerts/rules")["file_error"])
        bs.configure(endpoint=server.url, disabled=False)
        refund("refund")
        [message] = hook.got(1)
        assert (message["rule"], message["link"].startswith("https://drift.example/runs/")) == ("first", True)
        file.write_text(text % ("second", ""))
        eventually(lambda: [each["name"] for each in server.get("/alerts/rules")["rules"]] == ["second"])
        assert server.http.delete(f"{RULES}/{server.get('/alerts/rules')['rules'][0]['id']}").status_code == 409
    assert "The old rules stay in force" in server.output


def test_the_documented_file_is_valid(tmp_path, monkeypatch):
    [text] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "alerts.md").read_text(encoding="utf-8"), re.S)
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "https://hooks.example/x" if name.endswith("URL") else "k" * 32)
    (tmp_path / "alerts.toml").write_text(text)
    assert [each.on for each in read_rules(tmp_path / "alerts.toml")] == ["finding", "measure", "no_runs"]
