import pytest

from support.receiver import reserved_port
from support.server import ROOT, Server, beliefscope, python
from support.transcripts import hijacked, spans

pytestmark = pytest.mark.embedded

STORE = ROOT / "collector" / "beliefscope" / "collector" / "store"


def refusal(*arguments):
    done = beliefscope(*arguments)
    [sentence] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    return sentence


def in_folder(folder, sql):
    program = """
        import sys, pathlib
        from beliefscope.collector.store import open_embedded
        database = open_embedded(pathlib.Path(sys.argv[1]))
        with database.client() as client:
            print(client.command(sys.argv[2]))
        database.close()
    """
    return python(program, None, str(folder), sql).stdout.strip()


def test_a_second_process_on_the_folder_and_a_taken_port(tmp_path):
    with Server("serve", "--data", tmp_path / "a") as first:
        assert f"in use by another Beliefscope process (pid {first.process.pid})" in refusal(
            "serve", "--data", tmp_path / "a", "--port", 0
        )
        port = first.url.rpartition(":")[2]
        assert f"Port {port} on 127.0.0.1 is taken" in refusal("serve", "--data", tmp_path / "b", "--port", port)
        assert first.http.get("/healthz").status_code == 200


def test_a_folder_from_a_newer_version(tmp_path):
    in_folder(tmp_path, "INSERT INTO migrations (number, name) SELECT 9999, 'future.sql'")
    assert "written by a newer Beliefscope" in refusal("serve", "--data", tmp_path, "--port", 0)


def test_a_folder_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    assert "can't be used" in refusal("serve", "--data", tmp_path / "file", "--port", 0)


def test_a_folder_with_an_awkward_name(tmp_path):
    assert "question mark" in refusal("serve", "--data", tmp_path / "what?", "--port", 0)
    folder = tmp_path / "my data=b&c #1 é%41"
    with Server("serve", "--data", folder) as server:
        assert server.post(spans(hijacked())).status_code == 200
    assert [path.name for path in tmp_path.iterdir()] == [folder.name]
    assert in_folder(folder, "SELECT uniqExact(run_id) FROM spans") == "1"


def test_a_server_that_is_not_there_is_named_without_its_password():
    with reserved_port() as holder:
        url = f"http://user:hunter2@127.0.0.1:{holder.getsockname()[1]}"
        sentence = refusal("serve", "--clickhouse", url, "--port", 0)
    assert "can't be used" in sentence and "hunter2" not in sentence
