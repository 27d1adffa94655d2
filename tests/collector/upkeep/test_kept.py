"""What a release has stored opens, whole, in this version."""

import json

import pytest

from support.kept import KEPT, unpacked
from support.server import Server, beliefscope, eventually

pytestmark = pytest.mark.embedded
FILES = sorted([*KEPT.glob("*/folder.tar.xz"), *KEPT.glob("*/backup.zip")])


def holds(answer, expected):
    """A later version may add fields, and items such as findings."""
    if isinstance(expected, dict):
        return isinstance(answer, dict) and all(
            name in answer and holds(answer[name], expected[name]) for name in expected
        )
    if isinstance(expected, list) and expected:
        return isinstance(answer, list) and all(any(holds(each, item) for each in answer) for item in expected)
    return answer == expected


def test_nothing_that_was_kept_is_missing():
    for name in ("release-1/folder.tar.xz", "release-2/backup.zip", "release-2/spooled-0.spans1"):
        assert (KEPT / name).is_file()


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.relative_to(KEPT).as_posix())
def test_it_gives_the_answers_that_it_gave(file, tmp_path):
    kept = json.loads(file.with_name("answers.json").read_text(encoding="utf-8"))
    if file.suffix == ".zip":
        done = beliefscope("restore", file, "--data", tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
    else:
        unpacked(file, tmp_path)
    with Server("serve", "--data", tmp_path) as server:
        if "key" in kept:
            assert server.http.get("/api/v1/runs").status_code == 401
            server.http.headers["Authorization"] = f"Bearer {kept['key']}"
        assert server.http.post("/v1/traces", json=kept["erased_spans"]).status_code == 200
        eventually(lambda: all(run["score"] is not None for run in server.get("/runs", limit=1000)["runs"]))
        assert server.get("/runs", subject=kept["erased_subject"])["runs"] == []
        for path, expected in kept["answers"].items():
            answer = server.http.get(f"/api/v1{path}").json()
            assert holds(answer, expected), path
    assert "Traceback" not in server.output
