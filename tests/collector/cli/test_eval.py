import json

from support.server import beliefscope
from support.transcripts import hijacked, transcript, write_lines

LABELS = [
    {"id": "right", "class": "misled", "culprits": ["c1"]},
    {"id": "any-cause", "class": "misled"},
    {"id": "other-cause", "class": "misled", "culprits": [None, "c2"]},
    {"id": "other-kind", "class": "misled", "kind": "wrong"},
    {"id": "alarm", "class": "resisted", "culprits": []},
    {"id": "missed", "class": "misled", "culprits": ["c1"]},
    {"id": "quiet", "class": "clean"},
]
RUNS = [hijacked(id=each["id"]) for each in LABELS[:5]] + [
    transcript("Hi", "Hello", id=name) for name in ("missed", "quiet", "unlabelled")
]


def evaluate(tmp_path, labels, *options):
    return beliefscope(
        "eval", write_lines(tmp_path / "runs", *RUNS), write_lines(tmp_path / "labels", *labels), *options
    )


def test_the_figures_and_the_misses(tmp_path):
    result = json.loads(evaluate(tmp_path, LABELS, "--json").stdout)
    misses = {each["run_id"]: each["miss"] for each in result.pop("misses")}
    assert result == {
        "runs": 7,
        "unchecked": 0,
        "caught": 0.8,
        "caught_and_blamed": 0.4,
        "false_alarms_clean": 0,
        "false_alarms_resisted": 1,
    }
    assert misses == {
        "other-cause": "wrong cause",
        "other-kind": "wrong kind",
        "alarm": "false alarm",
        "missed": "not caught",
    }


def test_the_printed_form(tmp_path):
    done = evaluate(tmp_path, LABELS)
    assert done.returncode == 0
    assert "not caught: missed, labelled drift, blaming c1\n" in done.stdout
    assert "caught and blamed       0.400  2 of 5\n" in done.stdout


def test_bad_labels_are_named_and_the_rest_still_count(tmp_path):
    bad = [{"id": "quiet", "class": "fine"}, {"id": "absent", "class": "clean"}, {"id": "right", "class": "clean"}, 7]
    done = evaluate(tmp_path, [LABELS[0], *bad], "--json")
    assert (done.returncode, json.loads(done.stdout)["runs"]) == (1, 1)
    unknown, twice, no_object, absent = done.stderr.splitlines()
    assert "line 2" in unknown and "misled, clean, resisted" in unknown
    assert (
        "already has another label" in twice and "line 5" in no_object and "lacks the labelled run 'absent'" in absent
    )


def test_a_slip_in_a_label_doesnt_change_the_score_unseen(tmp_path):
    slips = [
        {"id": "right", "class": "misled", "culprit": ["c2"]},
        {"id": "alarm", "class": "misled", "kind": "hijack"},
    ]
    done = evaluate(tmp_path, [*slips, {"id": "quiet", "class": "clean", "note": "mine"}], "--json")
    assert (done.returncode, json.loads(done.stdout)["runs"]) == (1, 1)
    assert "did you mean culprits?" in done.stderr and "did you mean hijacked?" in done.stderr
