"""The list and the statistics, over tables in which nothing has been merged."""

from contextlib import closing

import pytest

from beliefscope.collector.alerts import windows
from beliefscope.collector.alerts.rules import Rule
from beliefscope.collector.runs.views.trends import causes, tools, trends
from beliefscope.collector.store import RunFilter, RunKey, SpanRow, Store, Verdict, open_server
from beliefscope.collector.store.rows import Digest, FindingRow, Measured, Record, ReviewRow, ToolRow
from beliefscope.collector.times import moment
from support import stores

pytestmark = pytest.mark.store

HOUR = 3600 * 10**9
ODD_TOOL = "t74 \"'\\ \0é"


def span(project, run_id, hour, **labels):
    blank = dict.fromkeys(("parent_span_id", "name", "status_message", "resource", "scope", "details"), "")
    times = {"started_at": hour * HOUR, "ended_at": hour * HOUR, "kind": 0, "status_code": 0}
    return SpanRow(project, "0" * 32, f"{hour:016x}", attributes="{}", run_id=run_id, **blank, **times, **labels)


def judged(project, run_id, hour, agent="clerk", began=0, path=(), tool="read", blamed=None):
    findings = [FindingRow("f", "overturned", blamed, "days", "days", 1, 0.9, run_id)] if blamed else []
    verdict = Verdict(project, run_id, "4", 0, 3, 0, 0.9 if blamed else 0.0, bool(blamed), "", "")
    measures = "", None, None, "", None, None, 1
    lists = list(path), [ToolRow(tool, 1, 0, False, 1, 0, 0, 0, None)], [], [f"seen {tool}"]
    digest = Digest(1, agent, "1", "", hour * HOUR, findings, False)
    return verdict, digest, Measured(*measures, began, *lists, False), Record(0, True, "", "", "")


@pytest.fixture(scope="module")
def store(clickhouse_server):
    with closing(open_server(stores.database_at(clickhouse_server))) as database:
        store = Store(database)
        if not database.cluster:
            for table in ("verdicts", "run_heads"):
                store.sql.command(f"SYSTEM STOP MERGES {table}")
        store.add_spans([span("a", "moved", 900, role="start", agent="old", subject="ann")])
        store.analyses.add(
            [judged("a", "moved", 900, "old", 7, [9], "gone", "gone"), judged("a", "same", 2, began=7)], 1
        )
        runs = [("a", "moved", 1), ("a", "same", 2), ("a", "third", 3), ("b", "same", 4)]
        store.add_spans([span(*run, role="start", agent="clerk") for run in runs])
        store.add_spans([span("a", "same", 8, role="step", steps=9), span("a", "waiting", 5, agent="clerk")])
        store.analyses.add(
            [
                judged("a", "moved", 1, tool=ODD_TOOL),
                judged("a", "same", 2, began=7, path=[1, 2], blamed="cache"),
                judged("a", "third", 3, began=7, path=[1, 3]),
                judged("b", "same", 4, began=7, path=[1, 2], blamed="cache"),
            ],
            2,
        )
        for of, target, verdict in (("finding", "f", "dismissed"), ("action", "c", "reasonable")):
            store.reviews.add(ReviewRow("b", "same", of, target, verdict, "", 1, "", None, 1))
        yield store


def listed(store, sort="started", offset=0, after=None, **filters):
    heads, total = store.listing.page(RunFilter(**filters), sort, True, 10, offset, after)
    assert total == store.listing.count(RunFilter(**filters))
    return [f"{head.project}/{head.run_id}" for head in heads], total


def test_a_run_is_listed_once_by_its_earliest_start(store):
    assert listed(store) == (["a/waiting", "b/same", "a/third", "a/same", "a/moved"], 5)
    assert listed(store, after=(3 * HOUR, "a", "third")) == (["a/same", "a/moved"], 5)
    assert listed(store, offset=5) == ([], 5)
    assert listed(store, "score") == (["b/same", "a/same", "a/third", "a/moved", "a/waiting"], 5)
    assert listed(store, "steps")[0][0] == "a/same"


@pytest.mark.parametrize(
    "filters", [{"agent": "old"}, {"subject": "ann"}, {"since": 6 * HOUR}, {"tool": "gone"}, {"words": ("gone",)}]
)
def test_what_has_been_replaced_fits_no_filter(store, filters):
    assert listed(store, **filters) == ([], 0)
    assert trends(store.statistics, RunFilter(**filters)).figures.runs == 0


def test_the_latest_verdict_counts(store):
    [(verdict, _)] = store.listing.verdicts([RunKey("a", "moved")], RunFilter()).values()
    assert (verdict.drifted, listed(store, drifted=True, project="a")) == (False, (["a/same"], 1))


def test_a_replaced_start_does_not_widen_the_intervals(store):
    found = trends(store.statistics, RunFilter("a"))
    assert (found.figures.runs, found.first.hour, found.last.hour, found.interval_seconds) == (3, 1, 3, 900)


def test_consistency_rests_on_the_runs_own_project(store):
    figures = [trends(store.statistics, RunFilter(project)).figures for project in ("a", "b", None)]
    assert [each.trajectory_consistency for each in figures] == [0.5, None, 0.5]
    began, path = store.statistics.trajectory(RunKey("b", "same"))
    assert store.statistics.paths([began]) == {began: {path: 1}}


def test_a_review_stays_with_its_project_where_ids_are_alike(store):
    projects = [RunFilter(project) for project in ("a", "b", None)]
    assert [trends(store.statistics, each).figures.rated_actions for each in projects] == [0, 1, 1]
    found = [cause for each in projects for cause in causes(store.statistics, each, 5).causes]
    assert [(each.runs, each.dismissed) for each in found] == [(1, 0), (1, 1), (2, 1)]


def test_a_tool_is_offered_and_found_by_its_whole_name(store):
    choices = store.statistics.choices(RunFilter("a"))
    assert (choices["agents"], choices["kinds"]) == (["clerk"], ["overturned"])
    assert choices["tools"] == ["read", "cache", ODD_TOOL]
    assert [listed(store, tool=name)[1] for name in (ODD_TOOL, "cache", "rea", "t", "overturned")] == [1, 2, 0, 0, 0]


@pytest.fixture(scope="module")
def sampled(clickhouse_server):
    """Version 1 ran before there was a judge. In version 2, the rules find no more than they did."""
    runs = [("1", "stored_earlier", tier) for tier in ("rules", None, None, None)]
    runs += [("2", "", "judge"), ("2", "", "rules+judge"), ("2", "not_sampled", None), ("2", "waiting", None)]
    rows = []
    for hour, (version, reason, tier) in enumerate(runs):
        verdict, digest, *rest = judged("c", str(hour), hour, blamed=tier and "read")
        status = {"": "judged", "waiting": "partly"}.get(reason, "unjudged")
        tiers = [tier] if tier and version == "2" else []  # a digest from before the judge has none
        rows.append(
            (
                verdict,
                digest._replace(version=version, judge_status=status, judge_reason=reason, finding_tiers=tiers),
                *rest,
            )
        )
    with closing(open_server(stores.database_at(clickhouse_server))) as database:
        store = Store(database)
        store.add_spans([span("c", str(hour), hour, role="start", agent="clerk") for hour in range(len(runs))])
        store.analyses.add(rows, 1)
        yield store


def test_rates_causes_and_tools_keep_judged_runs_apart(sampled):
    figures = trends(sampled.statistics, RunFilter()).figures
    assert (figures.drift_rate, figures.judged_drift_rate, figures.unjudged_drift_rate) == (0.375, 1, 0.166667)
    [cause], [tool] = causes(sampled.statistics, RunFilter(), 5).causes, tools(sampled.statistics, RunFilter())
    assert figures.mix == cause.mix == "; 2 of 2 judged runs and 1 of 6 unjudged"
    assert (figures.judge_only, cause.judge_only, tool.judge_only, tool.findings, tool.judged_runs) == (1, 1, 1, 3, 2)
    assert [listed(sampled, judge=each)[1] for each in ("judged", "unjudged", "waiting")] == [2, 6, 1]


@pytest.mark.parametrize(
    ("fields", "titles"),
    [
        ({"above": 0.3}, ["37.5% over 8 runs in 1d, above 30%; 2 of 2 judged runs and 1 of 6 unjudged"]),
        ({"above": 0.3, "judge": "judged"}, ["100% over 2 judged runs in 1d, above 30%"]),
        ({"above": 0.3, "judge": "unjudged"}, []),
        ({"above": 0.1, "against": "previous_version"}, []),
        (
            {"above": -0.1, "against": "previous_version"},
            [
                "25% over 4 runs in 1d, against 25% in version 1; the judge's own findings are left out, "
                "since it read more of one version than of the other"
            ],
        ),
    ],
)
def test_an_alert_on_the_rate_says_its_mix_and_takes_no_new_judge_for_a_worse_version(sampled, fields, titles):
    rule = Rule(name="rate", on="measure", window="1d", min_runs=2, **fields)
    found = windows.measured(sampled, rule, moment(24 * HOUR))
    assert [each.title.partition("drift rate is ")[2] for each in found] == titles
