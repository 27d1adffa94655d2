"""What changes in the rules file, or while the server is down, and what the first release stored."""

import json
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.store import Store, open_embedded
from beliefscope.collector.store.alerts import AlertRecord
from support.hooks import Hook, alerts_of, change, refund, settled
from support.server import Server, eventually


@pytest.fixture
def refusing():
    with Hook() as receiver:
        yield receiver


def write(file, *rules):
    """Each rule is its name, its other fields and its URLs."""
    text = ""
    for name, fields, *urls in rules:
        text += f'[[rules]]\nname = "{name}"\ngroup_wait = 0\n{fields}\n'
        text += "".join(f'[[rules.channels]]\ntype = "webhook"\nurl = "{url}"\n' for url in urls)
    file.write_text(text)


@pytest.mark.embedded
def test_the_file_is_changed_while_alerts_fire_and_while_the_server_is_down(hook, refusing, tmp_path, monkeypatch):
    file, url = tmp_path / "alerts.toml", hook.url
    serve = "serve", "--data", tmp_path / "data", "--alerts", file
    monkeypatch.setenv("HOOK", url + "/FROM-THE-ENVIRONMENT")
    monkeypatch.setenv("TYPO", url + "/typo")
    monkeypatch.setenv("BASE", url)
    deleted = "deleted", "min_score = 0.1", "${HOOK}/deleted"
    corrected = "corrected", "min_score = 0.2", "${TYPO}", f"{refusing.url}/again"
    refusing.status = 410
    narrowed = "narrowed", "min_score = 0.3", "${BASE}/c", f"{refusing.url}/never"
    write(file, ("named", "", "${BASE}/a", f"{url}/b"), narrowed, deleted, corrected)
    with Server(*serve) as server:
        bs.configure(endpoint=server.url, disabled=False)
        refund("refund")
        ids = {each["rule"]: each["alert_id"] for each in hook.got(5)}
        server.http.post("/api/v1/alerts/silences", json={"duration": "1h", "rule": "named"})
        renamed = "renamed", "", f"{url}/b", "${BASE}/a"
        write(file, narrowed, renamed, deleted, corrected)
        assert server.http.post("/api/v1/alerts/rules/reload").status_code == 200
        eventually(lambda: server.get(f"/alerts/{ids['named']}")["alert"]["rule"] == "renamed")
        assert all(settled(server, each) for each in ids.values())
    monkeypatch.setenv("TYPO", url + "/fixed")
    refusing.status = 200
    write(file, ("renamed again", "", f"{url}/b"), ("narrowed", "agent = 'other'", f"{url}/d"), corrected)
    with Server(*serve) as server:
        assert hook.got(8) and refusing.got(3)
        alert = eventually(lambda: (it := server.get(f"/alerts/{ids['named']}")["alert"])["rule"] != "renamed" and it)
        assert (alert["state"], alert["silenced"], alert["rule"]) == ("firing", True, "renamed again")
        for name in ("named", "corrected"):
            server.http.post(f"/api/v1/alerts/{ids[name]}/resolve")
            settled(server, ids[name])
    ended = [(each, "resolved") for each in ("a", "b", "c", "deleted", "fixed")]
    assert sorted(hook.taken()[5:]) == sorted([("fixed", "firing"), *ended])
    assert refusing.taken() == [("again", "firing"), ("again", "resolved")]
    with closing(open_embedded(tmp_path / "data")) as database:
        assert "T0PS3CRET" not in str(Store(database).sql.rows("SELECT body FROM alert_records"))


@pytest.mark.embedded
def test_the_first_releases_rules_silences_and_alerts_keep_their_meaning(hook, tmp_path):
    at = datetime.now(UTC)
    now, later = at.isoformat(), (at + timedelta(hours=1)).isoformat()

    def rule(name, path, **fields):
        channels = [hook.at(path) | {"id": "clash"}]
        return "rule", {"id": name, "created_at": now, "rule": {"name": name, "channels": channels, **fields}}

    alert = {"id": "firing", "rule_id": "b", "rule": "b", "group": '["idle", null]', "severity": "error", "path": "/"}
    alert |= {"title": "idle has sent nothing for 1h", "project": None, "agents": ["idle"], "told": ["clash"]}
    records = [
        rule("a", "a", group_wait=0),
        rule("b", "b", on="no_runs", agent="idle"),
        ("silence", {"id": "old", "starts_at": now, "ends_at": later, "rule": "a", "belief": "facts.*"}),
        ("alert", alert | {"started_at": now, "last_seen_at": now, "notified_at": now}),
    ]
    with closing(open_embedded(tmp_path)) as database:
        rows = [AlertRecord(kind, "", body["id"], True, json.dumps(body), time.time_ns()) for kind, body in records]
        Store(database).alerts.write(rows)
    with Server("serve", "--data", tmp_path) as server:
        first, second = server.get("/alerts/rules")["rules"]
        change(server, first, name="renamed")
        change(server, second, severity="info")
        bs.configure(endpoint=server.url, disabled=False)
        refund("refund", key="facts.iban")
        eventually(lambda: [each for each in alerts_of(server, first) if each["silenced"]])
        server.http.post("/api/v1/alerts/firing/resolve")
        settled(server, "firing")
    assert hook.taken() == [("b", "resolved")]
