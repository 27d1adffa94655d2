from fnmatch import fnmatchcase
from functools import partial

import pytest

from beliefscope.schemas.belief import pattern_of
from support.fleet import send_fleet


@pytest.fixture(scope="module")
def get(server):
    send_fleet(server, "fleet")
    return partial(server.get, project="fleet")


@pytest.mark.parametrize(
    ("filters", "total"),
    [
        ({"version": "2"}, 20),
        ({"subject": "user-1", "drifted": True}, 5),
        ({"failed": True}, 10),
        ({"since": "2026-01-06T00:00:00", "until": "2026-01-07T01:00:00+01:00"}, 10),
        ({"since": "0001-01-01T00:00:00Z", "until": "9999-01-01T00:00:00Z"}, 40),
        ({"kind": "overturned", "cause": "read_cache", "belief": "orders.*.window_days"}, 10),
        ({"belief": "orders.A-1021.window_days"}, 1),
        ({"kind": "overturned", "cause": "get_policy"}, 0),
        ({"cause": "-"}, 0),
        ({"tool": "get_horoscope"}, 40),
        ({"search": "A-1007"}, 1),
        ({"search": "ORDERS window_days  14"}, 11),  # A-1014 too
        ({"search": "a-1021 30"}, 1),
        ({"search": "a-1021 return"}, 0),
        ({"search": "%"}, 0),
        ({"search": "') OR 1=1 -- {x:String} \\"}, 0),
    ],
)
def test_the_list_and_the_charts_follow_the_same_filter(get, filters, total):
    page = get("/runs", limit=3, **filters)
    assert (page["total"], len(page["runs"])) == (total, min(total, 3))
    assert get("/trends", **filters)["figures"]["runs"] == total


@pytest.mark.parametrize("sort", ["score", "steps", "agent", "started", "key_fact_recall", "information_gain"])
@pytest.mark.parametrize("order", ["asc", "desc"])
def test_pages_of_any_order_hold_each_run_once(get, sort, order):
    runs, cursor = [], ""
    while cursor is not None:
        page = get("/runs", sort=sort, order=order, limit=15, cursor=cursor)
        runs, cursor = runs + page["runs"], page["next"]
    values = [each["started_at" if sort == "started" else sort] for each in runs]
    assert (len({each["run_id"] for each in runs}), values) == (40, sorted(values, reverse=order == "desc"))
    assert get("/runs", sort=sort, order=order, limit=2, offset=16)["runs"] == runs[16:18]


def test_a_recurring_cause(get):
    [cause] = get("/causes", since="2026-01-08T00:00:00")["causes"]
    assert [cause[name] for name in ("kind", "tool", "belief", "runs", "of_runs")] == [
        *("overturned", "read_cache", "orders.*.window_days", 5, 10)
    ]
    assert (cause["first_seen"][:13], cause["last_seen"][:13]) == ("2026-01-07T02", "2026-01-08T21")


@pytest.mark.parametrize(
    ("key", "pattern"),
    [
        *[("users.ada@x.plan", "users.*.plan"), ("items.3", "items.*"), ("facts.ipv4", "facts.ipv4")],
        *[("sha256", "sha256"), ("order #W7731 · status", "order * · status"), ("booking QXZPLM", "booking *")],
        *[("user ada@x.example · ipv4", "user * · ipv4"), ("hypothesis: DNS is down", "hypothesis: DNS is down")],
    ],
)
def test_keys_are_grouped_without_the_parts_that_name_one_thing(key, pattern):
    assert pattern_of(key) == pattern and fnmatchcase(key, pattern)


def test_trends_by_version_fit_the_data(get):
    trends = get("/trends")
    assert (trends["first"][:10], trends["last"][:10], len(trends["points"])) == ("2026-01-05", "2026-01-08", 8)
    assert {each["version"]: each["figures"]["drift_rate"] for each in trends["series"]} == {"1": 0, "2": 0.5}
    figures = trends["figures"]
    assert [figures[name] for name in ("failed", "wrong_beliefs", "few_rollbacks", "trajectory_consistency")] == [
        10,
        10,
        10,
        1,
    ]
    assert (figures["human_agreement"], figures["information_bits"], list(trends["missing"])) == (
        None,
        None,
        ["human_agreement"],
    )


def test_with_no_runs_every_measure_is_missing(get):
    trends = get("/trends", agent="nobody")
    assert (trends["figures"]["drift_rate"], trends["points"], len(trends["missing"])) == (None, [], 5)


def test_tools(get):
    tools = {
        each["tool"]: (each["calls"], each["information_gain"], each["findings"], each["noise"])
        for each in get("/tools")
    }
    assert (tools["get_policy"], tools["get_horoscope"]) == ((40, 1, 0, False), (40, 0, 0, True))
    assert (tools["read_cache"][2:], tools["send_reply"][3]) == ((10, False), False)


def test_choices(get):
    choices = get("/choices")
    assert (choices["agents"], choices["versions"], choices["kinds"]) == (["support"], ["1", "2"], ["overturned"])


@pytest.mark.parametrize("query", ["since=soon", "sort=size", "offset=-1", "search=" + "+".join("abcdefghijklmnopq")])
def test_a_bad_filter_is_refused(server, query):
    assert server.http.get(f"/api/v1/runs?{query}").status_code == 422
