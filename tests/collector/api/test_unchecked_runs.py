from functools import partial

import pytest

from beliefscope.collector.alerts.rules import Rule
from beliefscope.collector.alerts.windows import judged
from beliefscope.schemas.records import from_data
from beliefscope.schemas.statistics import Figures
from support.transcripts import spans
from support.unchecked import mixed


@pytest.fixture(scope="module")
def get(server):
    for record in mixed(agent="half recorded"):
        assert server.post(spans(record)).status_code == 200
    server.analyzed(3, agent="half recorded")
    return partial(server.get, agent="half recorded")


def test_the_list_tells_it_from_a_clean_run_and_from_one_that_waits(get):
    listed = {each["run_id"]: (each["drifted"], each["unchecked"]) for each in get("/runs")["runs"]}
    assert listed == {"clean": (False, None), "cut": (None, "history_cut"), "drifted": (True, None)}
    for among, name in (({"unchecked": True}, "cut"), ({"drifted": False}, "clean")):
        assert [each["run_id"] for each in get("/runs", **among)["runs"]] == [name]


def test_rates_leave_it_out(get):
    figures, [cause] = get("/trends")["figures"], get("/causes")["causes"]
    assert (figures["runs"], figures["unchecked"], figures["drift_rate"], cause["of_runs"]) == (3, 1, 0.5, 2)


def test_so_does_an_alert_on_the_rate(get):
    rule, figures = (
        Rule(name="rate", on="measure", above=0.4, min_runs=3),
        from_data(Figures, get("/trends")["figures"]),
    )
    condition = judged(rule, ("shop", None), figures, None)
    assert "50% over 2 runs" in condition.title and condition.title.endswith("; 1 unchecked run left out")
    assert not condition.sure
