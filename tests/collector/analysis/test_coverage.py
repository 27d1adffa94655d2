from dataclasses import replace

import pytest

from beliefscope import sdk as bs
from beliefscope.collector.analysis import analyze
from beliefscope.collector.analysis.analyser import Analyser
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.collector.formats.transcript import run_from
from beliefscope.schemas.wire import MAX_VALUE_SIZE
from beliefscope.testing import capture
from support.tools import call, run
from support.transcripts import transcript
from support.unchecked import SUMMARY, clean, mixed


def report_on(record, **options):
    return analyze([run_from(record)], **options)[0]


def reasons(report, kind):
    return [(each.reason, each.partly) for each in report.coverage.skipped if kind in each.kinds]


def test_assertions_are_counted_by_their_standing():
    analyser, recorded = Analyser(), run_from(transcript("Hello", "Hello"))
    analyser.take([recorded])
    said = analyser.ledger.sayings[0]
    for standing in ("observed", "observed", "computed", "told", "contradicted", "assumed", None):
        assertion = Assertion(said.at, recorded, 0, made_in=said, belief="price", value=1, quote="Hello")
        if standing:
            assertion.stands(standing)
        analyser.ledger.record(assertion)
    assert analyser.reports()[0].coverage.sentence == (
        "Checked 6 of 7 assertions: 4 supported (2 observed, 1 computed, 1 told), 1 contradicted, 1 with no source, "
        "1 not checkable."
    )


def test_a_whole_transcript_lacks_only_declared_beliefs():
    report = report_on(clean())
    assert (report.drifted, report.coverage.calls) == (False, 1)
    assert [each.sentence for each in report.coverage.skipped] == [
        "Not checked for expired, unstable, wandered, diverged or wrong, because no belief was declared."
    ]


@pytest.mark.parametrize(
    ("turns", "kind", "reason", "partly"),
    [
        ([("get_hours", {"day": "Monday"}, "9 to 5")], "misread", "no words", False),
        ([("get_hours", {}, "9 to 5"), "At 9."], "violated", "arguments", True),
        (["La tienda abre a las nueve y cierra por la tarde."], "false_success", "English", True),
        (["お店は朝の九時に開きます。夕方に閉まります。"], "false_success", "English", True),
        ([("look", {"at": "door"}, [{"type": "image"}]), "At 9."], "unsupported", "wasn't recorded", True),
    ],
)
def test_a_limit_is_stated_and_the_run_still_has_a_verdict(turns, kind, reason, partly):
    report = report_on(transcript("When does the shop open?", *turns))
    assert report.drifted is False
    assert [(reason in said, is_partly) for said, is_partly in reasons(report, kind)] == [(True, partly)]


def test_a_kind_that_is_tuned_away_is_named():
    report = report_on(clean(), tuning=Tuning(min_score={"stuck": 1.1}))
    assert reasons(report, "stuck") == [("the project's tuning says so", False)]


def test_a_cut_history_is_not_clean_and_can_still_drift():
    verdicts = [(each.drifted, each.unchecked) for each in map(report_on, mixed())]
    assert verdicts == [(False, None), (None, "history_cut"), (True, None)]
    assert report_on(clean()["messages"][2:]).unchecked == "history_cut"


@pytest.mark.parametrize(
    ("record", "verdict"), [*zip(mixed(), [(False, None), (None, "handover_unchecked"), (False, None)], strict=True)]
)
def test_a_run_is_not_cleared_unless_its_handovers_were_checked(record, verdict):
    """A hand-over that drifted was checked, whatever it lacks."""
    outer, inner, aside = (run_from(clean(id=name)) for name in ("outer", "inner", "aside"))
    last = run_from(record)
    for each, parent in ((inner, "outer"), (aside, "outer"), (last, "inner")):
        each.identity = replace(each.identity, parent_run_id=parent, root_run_id="outer")
    reports = analyze([outer, inner, aside, last])
    assert [(each.drifted, each.unchecked) for each in reports[:3]] == [verdict, verdict, (False, None)]


def test_a_summary_of_recorded_turns_cuts_nothing(received):
    history = clean()["messages"]
    for turn in (history, [SUMMARY, {"role": "user", "content": "And on Sunday?"}]):
        run("Hello", conversation="summed up")(lambda turn=turn: bs.messages(turn))
    assert [each.drifted for each in received.reports()] == [False, False]


@pytest.mark.parametrize(
    ("request_size", "result_size", "drifted", "unchecked"),
    [(10, MAX_VALUE_SIZE + 1, False, None), (MAX_VALUE_SIZE + 1, 10, None, "request_lost")],
    ids=["a long result", "a long request"],
)
def test_the_sdks_own_limit(received, request_size, result_size, drifted, unchecked):
    run("x" * request_size)(lambda: call("read", "y" * result_size, name="notes") and None)
    [report] = received.reports()
    assert (report.drifted, report.unchecked, len(reasons(report, "unsupported"))) == (drifted, unchecked, 1)


def test_a_test_does_not_pass_on_a_run_that_was_not_checked():
    with capture() as captured:
        run("Hello")(lambda: bs.messages([SUMMARY, {"role": "user", "content": "Hello"}]))
    with pytest.raises(AssertionError, match="can't be cleared of drift, because part of the history"):
        captured.assert_no_drift()
