"""What the pipeline works on next."""

import time

import pytest

from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.pipeline import LocalQueue, News, Urgency, work_queue
from beliefscope.collector.pipeline.news import Key, Need

MB = 2**20


def news(name, project="shop", urgency=Urgency.LIVE, **fields):
    return News(Key(project, "conversation", name), urgency, **fields)


def names(items):
    return [item.key.name for item in items]


@pytest.fixture
def queue():
    return LocalQueue()


def test_a_flood_holds_up_neither_another_project_nor_a_fresh_run_nor_its_own_oldest(queue):
    queue.add([news(f"flood {number}", size=50_000, active_at=number) for number in range(5000)])
    flood = queue.backlog.take(Urgency.LIVE, 0)
    assert "flood 0" in names(flood) and sum(item.news.size for item in flood) < 5 * MB
    queue.add([news("theirs", "bank"), news("fresh", active_at=10**9), news("large", active_at=10**9, size=MB)])
    assert names(queue.backlog.take(Urgency.LIVE, 0)) == ["theirs", "fresh"]
    for item in flood:
        queue.backlog.done(item)
    assert names(queue.backlog.take(Urgency.LIVE, 0))[0] == "large"


def test_large_work_takes_turns_and_holds_up_nothing_that_is_small_or_of_another_urgency(queue):
    queue.add([news("huge", f"project {number}", size=50 * MB) for number in range(20)])
    queue.add([news(f"small {number}", "project 0") for number in range(50)])
    assert sorted(item.news.size for item in queue.backlog.take(Urgency.LIVE, 0)) == [0] * 50 + [50 * MB]
    queue.backlog.ask([news("opened", urgency=Urgency.ASKED, size=50 * MB)])
    queue.add([news("import", urgency=Urgency.STORED, size=50 * MB)])
    assert [names(queue.backlog.take(each, 0)) for each in Urgency] == [["import"], [], ["opened"]]


def test_news_of_a_conversation_is_merged_and_waits_for_the_pass_that_is_under_way(queue):
    queue.add([news("talk", members={"first": 0})])
    [first] = queue.backlog.take(Urgency.LIVE, 0)
    queue.add(
        [news("talk", members={"second": 0}), news("talk", urgency=Urgency.STORED, members={"first": Need.REWRITE})]
    )
    [asked] = queue.backlog.ask([news("talk", urgency=Urgency.ASKED)])
    assert not any(queue.backlog.take(urgency, 0) for urgency in Urgency)
    queue.backlog.done(first)
    [second] = queue.backlog.take(Urgency.ASKED, 0)
    assert (second.news.members, asked.done(), queue.waiting()) == ({"first": Need.REWRITE, "second": 0}, False, 1)
    queue.backlog.done(second)
    assert (asked.result(0), queue.waiting(), queue.backlog.count(*Urgency)) == (None, 0, 0)


def test_after_a_failure_the_askers_hear_of_it_and_the_work_still_waits(queue):
    [asked] = queue.backlog.ask([news("talk", urgency=Urgency.ASKED)])
    [item] = queue.backlog.take(Urgency.ASKED, 0)
    queue.backlog.put_back(item, 0, StoreUnavailable("the disk is full"))
    assert isinstance(asked.exception(0), StoreUnavailable)
    assert names(queue.backlog.take(Urgency.LIVE, 0)) == ["talk"]


def test_the_lag_is_that_of_the_oldest_live_news_until_it_is_done(queue):
    now = time.time()
    queue.add([news("import", urgency=Urgency.STORED, since=now - 9000), news("live", since=now - 100)])
    [item] = queue.backlog.take(Urgency.LIVE, 0)
    assert 100 <= queue.lag() < 1000
    queue.backlog.done(item)
    assert queue.lag() == 0


def test_what_a_full_queue_turns_away_is_asked_of_the_store_once_there_is_room(queue, monkeypatch):
    monkeypatch.setattr(work_queue, "MOST_WAITING", 20)
    queue.add([news(str(number)) for number in range(30)])
    taken = queue.backlog.take(Urgency.LIVE, 0)
    assert (len(taken), queue.needs_refill()) == (10, False)
    for item in taken:
        queue.backlog.done(item)
    assert [queue.needs_refill(), queue.needs_refill()] == [True, False]
