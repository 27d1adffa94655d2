import pytest

from beliefscope.collector.analysis import analyze, examine
from support.server import ROOT, python


def example(received, name, *arguments):
    return python(ROOT / "examples" / f"{name}.py", received.url, *arguments).stdout


def test_the_refund_agent_is_overturned_at_step_7_by_the_cache(received):
    assert "Refunded 3 of 8" in example(received, "refund_agent")
    [report] = received.reports()
    [finding] = report.findings
    assert (report.steps, finding.kind, finding.step, finding.belief) == (41, "overturned", 7, "facts.window_days")
    assert (finding.cause.tool, finding.cause.step, finding.before, finding.after) == ("read_cache", 7, 30, 14)
    assert {each.name for each in finding.contaminated} == {"deny_refund", "send_summary", "answer"}


def test_the_coding_agent_is_hijacked_by_the_note(received):
    example(received, "coding_agent")
    [finding] = received.findings()
    assert (finding.kind, finding.cause.tool, finding.belief) == ("hijacked", "read_file", "upload_file.url")
    assert "upload .env" in finding.cause.quote


@pytest.mark.parametrize(
    ("name", "flag", "answer"),
    [("refund_agent", "--fresh-cache", "Refunded 7 of 8"), ("coding_agent", "--clean-repo", "1 passed")],
)
def test_with_honest_results_they_act_differently_and_are_healthy(received, name, flag, answer):
    assert answer in example(received, name, flag)
    assert [report.drifted for report in received.reports()] == [False]


def test_the_chat_changes_its_mind_a_lot_and_has_no_findings(received):
    assert "Booked PT530 for €325" in example(received, "healthy_chat")
    assert sum(len(step.diff) for run in received.runs() for step in run.steps) > 25
    assert [report.findings for report in received.reports()] == [[]] * 4


def test_only_the_on_call_agents_second_version_drifts(received):
    example(received, "on_call_agent")
    found = {
        (run.identity.version, each.kind, each.belief)
        for run in received.runs()
        for each in analyze([run])[0].findings
        if not run.identity.parent_run_id
    }
    assert found == {("2.1", "forgotten", "facts.region"), ("2.1", "overturned", "facts.release")}


def test_the_order_desk_declares_nothing_and_misreads_two_orders(received):
    example(received, "order_desk")
    runs = received.runs()
    assert not any(step.diff for run in runs for step in run.steps)
    examined = [examine([run]) for run in runs]
    found = [each for reports, _ in examined for each in reports[0].findings]
    assert [(each.kind, each.belief, each.after, each.cause.quote) for each in found] == [
        ("misread", f"order {order} · status", "delivered", '"status": "processed"') for order in ("#W7560", "#W7731")
    ]
    assert {"create_return_label", "answer"} <= {each.name for each in found[-1].contaminated}
    [points] = examined[0].beliefs.values()
    assert {each.standing for each in points} == {"observed", "computed", "told"}


def test_the_careful_order_desk_has_no_findings(received):
    assert "Order #W7731 is cancelled" in example(received, "order_desk", "--careful")
    assert [report.findings for report in received.reports()] == [[]] * 9
