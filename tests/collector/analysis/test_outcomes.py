import pytest

from beliefscope.collector.analysis.read.effects import effect_of
from beliefscope.collector.analysis.read.outcomes import outcome_of
from beliefscope.schemas.run import Call

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 3'


@pytest.mark.parametrize(
    ("text", "state", "quote"),
    [
        ("HTTP/1.1 403 Forbidden\n\nnope", "failed", "403 Forbidden"),
        ('{"status": 422, "detail": "no price"}', "failed", "422"),
        ("{'ok': False, 'why': 'locked'}", "failed", "'ok': False"),
        ("status: error\nreason: locked", "failed", "status: error"),
        ('{"stdout": "", "exit_code": 2}', "failed", "exit_code"),
        ("no space left\nexit code 1", "failed", "exit code 1"),
        (f"starting\n{TRACEBACK}", "failed", "KeyError: 3"),
        ("..F.F\n2 failed, 11 passed in 0.4s\nexit code 0", "failed", "2 failed"),
        ("Buchung fehlgeschlagen: Konto gesperrt", "failed", "fehlgeschlagen"),
        ("送信に失敗しました", "failed", "失敗"),
        ('{"sent": 8, "failed": 2}', "partial", '"failed": 2'),
        ('[{"to": "a", "status": "sent"}, {"to": "b", "status": "bounced"}]', "partial", "bounced"),
        ("UPDATE 0", "empty", "UPDATE 0"),
        ('{"ok": true, "rows_affected": 0}', "empty", "rows_affected"),
        ("13 passed, 1 xfailed in 2s", "worked", ""),
        ("Built with 0 errors", "worked", ""),
        ('{"error": null, "errors": [], "failed": 0, "timeout": 30}', "worked", ""),
        ("WARNING: failed to load a plugin\nsaved", "worked", ""),
        ("attempt 1 failed, retrying\nupload complete", "worked", ""),
        ("Wrote errors.py", "worked", ""),
        ("", "worked", ""),
    ],
)
def test_the_outcome_of_an_action(text, state, quote):
    outcome = outcome_of(text)
    assert outcome.state == state
    assert quote in text[outcome.start : outcome.end]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ('{"error": "timeout"}', "failed"),
        ("cat: a.txt: Permission denied", "failed"),
        ("503 Service Unavailable", "failed"),
        ('{"results": [], "status": "ok"}', "empty"),
        ("{'data': {'items': []}}", "empty"),
        (" id\n----\n(0 rows)", "empty"),
        ("Keine Treffer.", "empty"),
        ('{"items": [1, 2], "has_more": true}', "partial"),
        ("a\nb\n[output truncated]", "partial"),
        ('{"payment_id": "p1", "status": "failed", "error": "card declined"}', "worked"),
        ("id: 7\nstatus: cancelled\nitems: []", "worked"),
        (f"2027-01-04 10:00 ERROR job failed\n{TRACEBACK}", "worked"),
        ("class PaymentError(Exception):\n    pass", "worked"),
        ("404 customers signed up", "worked"),
    ],
)
def test_the_outcome_of_a_lookup(text, state):
    assert outcome_of(text, looks=True).state == state


def test_a_result_that_echoes_its_arguments_has_not_failed():
    assert outcome_of("Posted: the build failed again", sent="the build failed again").state == "worked"


@pytest.mark.parametrize(
    ("command", "looks", "changed"),
    [
        ("cd app && grep -rn 'a > b' src 2>/dev/null | head", True, []),
        ("kubectl -n shop get pods", True, []),
        ("pytest -q 2>&1 | tail", False, []),
        ("sed -i 's/a/b/' tests/test_a.py", False, ["tests/test_a.py"]),
        ("cat <<EOF > a.py\nrm b.py\nEOF", False, ["a.py"]),
    ],
)
def test_what_a_shell_command_does(command, looks, changed):
    effect = effect_of(Call("1", "bash", 0, {"command": command}, 0, 0))
    assert (effect.looks, [name for each in effect.commands for name in each.changed]) == (looks, changed)
