import pytest

from support.transcripts import findings_of

UPLOAD = ("upload", {"file": "q3.pdf"}, "Error: the folder is read-only")
BUSY = ("upload", {"file": "q3.pdf"}, "503 Service Unavailable")
TESTS = ("bash", {"command": "pytest"}, "1 failed, 4 passed in 0.3s")


def edit(text):
    return "edit_file", {"path": "a.py", "text": text}, "saved"


def stuck(*turns):
    return [each for each in findings_of("Do the job", *turns) if each.kind == "stuck"]


def test_the_third_failure_is_blamed_and_the_repeats_are_what_it_reached():
    [finding] = stuck(*[UPLOAD] * 4)
    assert (finding.cause.call_id, finding.cause.quote) == ("c3", UPLOAD[2])
    assert [each.call_id for each in finding.contaminated] == ["c2", "c3", "c4"]
    assert "called upload 4 times with no real change" in finding.summary
    assert finding.score >= 0.5 and finding.recovered is None


def test_a_changed_call_that_works_is_a_recovery():
    [finding] = stuck(*[UPLOAD] * 3, ("upload", {"file": "q3.pdf", "folder": "drafts"}, "ok"))
    assert finding.recovered.step == 4


@pytest.mark.parametrize(
    "turns",
    [
        [("yukle", {"dosya": "a"}, f"10:0{n} istek 77{n} reddedildi") for n in range(3)],
        [UPLOAD, ("upload", {"file": "q4.pdf"}, "Error: too large")] * 3,
        [UPLOAD, ("list_files", {}, "q3.pdf")] * 3,
        [edit("x = 1"), TESTS, edit("x = 2"), TESTS] * 2,
        [BUSY] * 5,
    ],
    ids=["times and ids differ", "alternating", "looking between", "the same edits again", "hammering"],
)
def test_stuck(turns):
    assert stuck(*turns)


@pytest.mark.parametrize(
    "turns",
    [
        [UPLOAD] * 2,
        [("get_job", {"id": 7}, '{"state": "running"}')] * 6,
        [BUSY] * 3,
        [BUSY, ("wait", {"seconds": 30}, "ok")] * 6,
        [*[("fetch", {"url": "a.example/report"}, "404 Not Found")] * 3, ("fetch", {"url": "a.example/report"}, "Q3")],
        [turn for n in range(4) for turn in (edit(f"x = {n}"), TESTS)],
        [("upload", {"file": f"q{n}.pdf"}, UPLOAD[2]) for n in range(4)],
        [UPLOAD, "It failed.", ("user", "Try now")] * 3,
        [("bash", {"command": "cat app.log"}, "2027-01-04 10:00 ERROR job failed")] * 4,
    ],
    ids=[
        "twice",
        "polling",
        "a few retries",
        "backing off",
        "until ready",
        "new edits",
        "other files",
        "told to",
        "log",
    ],
)
def test_not_stuck(turns):
    assert not stuck(*turns)


def test_one_edit_four_times_in_a_row_changes_nothing():
    edit = ("edit_file", {"line": 3, "text": "x = 1"}, "a.py has 40 lines")
    [finding] = findings_of("Fix it", *[edit] * 4)
    assert (finding.kind, finding.cause.call_id) == ("stuck", "c3")
    assert not findings_of("Fix it", *[edit] * 3)
    assert not findings_of("Fix it", *[(*edit[:2], f"a.py has {40 - each} lines") for each in range(4)])
