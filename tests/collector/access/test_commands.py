import asyncio
import json
from types import SimpleNamespace

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.access.authentication import AccessSettings
from beliefscope.collector.access.sender import Denied
from beliefscope.collector.cli import main
from beliefscope.collector.cli.demo import _open_to_all
from beliefscope.collector.cli.serve import _authentication
from beliefscope.collector.errors import Refusal
from beliefscope.collector.store import Store, open_server
from support.keyed import SECRET, Holder
from support.server import beliefscope
from support.tools import run
from support.transcripts import hijacked


@pytest.fixture
def command(root, monkeypatch, capsys):
    def run(*arguments, **env):
        with monkeypatch.context() as patch:
            for name, value in ({"ENDPOINT": root.server.url} | env).items():
                patch.setenv(f"BELIEFSCOPE_{name}", str(value))
            code = main(arguments)
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run


def test_a_key_is_made_listed_and_revoked(command, root, team):
    wanted = "--role", "ingest", "--project", team.name, "--agent", "a", "--agent", "b", "--name", "desk\x1b[2J"
    made = command("keys", "create", *wanted, ADMIN_KEY=SECRET, API_KEY=team.ingest.secret)
    holder = Holder(root.server, made.out.strip())
    key = holder.get("keys/self")
    assert f"ingest key {key['id']} for the project '{team.name}', tied to 'a' and 'b'" in made.err
    listed = command("keys", "list", API_KEY=team.admin.secret).out
    assert len(listed.splitlines()) == 5 and "a, b" in listed and "\x1b" not in listed and holder.secret not in listed
    assert command("keys", "revoke", holder.secret, API_KEY=team.admin.secret).out.startswith("Revoked the ingest key")
    assert holder.ask("GET", "keys/self").json() == {"detail": "This API key has been revoked."}
    after = json.loads(command("keys", "list", "--json", "--project", team.name, ADMIN_KEY=SECRET).out)
    assert [bool(each["revoked_at"]) for each in after] == [False, False, False, True]


def test_an_admin_makes_no_key_beyond_its_own(command, team):
    for arguments, said in (
        (["--role", "read", "--all-projects"], "Only an admin of all projects"),
        (["--role", "read", "--project", "other"], "not 'other'"),
        (["--role", "admin", "--agent", "a"], "can't be tied"),
        (["--role", "read", "--project", "team-*"], "exact name"),
    ):
        done = command("keys", "create", *arguments, API_KEY=team.admin.secret)
        assert (done.code, done.out) == (1, "") and said in done.err
    assert "BELIEFSCOPE_ADMIN_KEY" in command("keys", "list").err


def test_a_command_without_a_key_says_so_before_it_begins(command):
    assert command("erase", "ada").err.startswith("Nothing was erased. This server needs an API key")


def test_a_command_names_the_project_that_its_key_is_for(command, team):
    assert f"'ada' in project '{team.name}'" in command("erase", "ada", "--yes", API_KEY=team.admin.secret).out
    assert "'ada' in project 'default'" in command("erase", "ada", "--yes", ADMIN_KEY=SECRET).out


def test_reanalyze_says_when_the_tuning_file_is_not_read(command, team):
    own = command("reanalyze", "--agent", "nobody", API_KEY=team.admin.secret).err
    assert "is not read again" in own and "was read again" not in own
    assert "was read again" in command("reanalyze", "--agent", "nobody", API_KEY=team.read.secret, ADMIN_KEY=SECRET).err


def test_a_refused_command_gives_the_servers_reason(command, team, tmp_path):
    (saved := tmp_path / "run.json").write_text(json.dumps(hijacked()))
    imported = command("import", str(saved), API_KEY=team.read.secret).err
    assert "the role ingest or admin" in imported and "again" not in imported
    assert command("export", "ada", API_KEY=team.ingest.secret).err.startswith("This needs a key with the role read")


def test_the_sdk_says_why_its_key_is_refused(team):
    team.read.runs_agents()
    guarded = bs.tool(name="send", guard=True, guard_timeout=30, if_unreachable="stop")(lambda: "sent")

    @run(subject="ada")
    def _():
        with pytest.raises(bs.GuardUnavailable, match="403: This needs a key with the role ingest"):
            guarded()
        bs.believe("seat", "4A", source="user", lasting=True)

    with pytest.raises(bs.LedgerUnavailable, match="403: This needs a key with the role ingest"):
        bs.recall("ada", timeout=30)


def test_an_unusable_secret_is_refused(command, tmp_path):
    (empty := tmp_path / "empty").touch()
    assert "32 to 512" in command("serve", ADMIN_KEY="short").err
    assert "32 to 512" in command("serve", ADMIN_KEY_FILE=empty).err
    assert "can't be read" in command("serve", ADMIN_KEY_FILE=tmp_path / "none").err
    assert "not both" in command("serve", ADMIN_KEY=SECRET, ADMIN_KEY_FILE=empty).err
    assert "leave out one" in command("serve", "--no-auth", ADMIN_KEY=SECRET).err


def test_off_loopback_it_refuses_to_start_without_authentication(tmp_path):
    refused = beliefscope("serve", "--host", "0.0.0.0", "--port", 0, "--data", tmp_path)
    assert refused.returncode == 1 and "BELIEFSCOPE_ADMIN_KEY" in refused.stderr and "--no-auth" in refused.stderr


def test_off_loopback_it_goes_on_with_a_secret_or_stored_keys_or_when_told_to(store, capsys):
    def start(**settings):
        return _authentication(AccessSettings(**settings), "0.0.0.0", store), "".join(capsys.readouterr())

    waived, said = start(waived=True)
    assert not waived.is_on and said.startswith("Warning")
    start(admin_secret=SECRET)[0].keyring.issue("", "read", "one", [])
    without_secret, said = start()
    assert without_secret.is_on and "since the store has keys" in said
    with pytest.raises(Refusal, match="has API keys"):
        _open_to_all(store)


def test_one_process_with_an_admin_key_closes_a_shared_store_for_all(clickhouse, request):
    request.addfinalizer((database := open_server(clickhouse)).close)
    store = Store(database)
    forgetful = _authentication(AccessSettings(), None, store, shared=True)
    assert not forgetful.is_on
    _authentication(AccessSettings(SECRET), None, store, shared=True)
    forgetful.keyring.refresh()
    assert forgetful.is_on and forgetful.keyring.all() == []
    with pytest.raises(Denied):
        asyncio.run(forgetful.key_of("closed"))


def test_with_authentication_off_there_is_no_login_and_no_key_is_made(server):
    assert server.http.get("/login", params={"next": "/runs"}).headers["location"] == "/runs"
    assert Holder(server, "any").ask("POST", "keys", {"role": "admin"}).status_code == 409
