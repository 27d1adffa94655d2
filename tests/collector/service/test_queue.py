"""The fleet's queue on a real server, with threads in the place of workers' pipelines."""

import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from valkey import ConnectionError

from beliefscope.collector.errors import Refusal
from beliefscope.collector.pipeline import Moved, News, Urgency
from beliefscope.collector.pipeline.fleet import LEADER, FleetQueue, Member
from beliefscope.collector.pipeline.fleet.connection import Connection
from beliefscope.collector.pipeline.fleet.leases import PARTITIONS, Leases, share_of
from beliefscope.collector.pipeline.fleet.streams import partition_of
from beliefscope.collector.pipeline.news import Key
from support.server import eventually
from support.valkey_server import PASSWORD, ValkeyServer


@pytest.fixture(scope="module")
def valkey(tmp_path_factory):
    with ValkeyServer(tmp_path_factory.mktemp("valkey")) as running:
        yield running


@pytest.fixture
def database():
    return uuid.uuid4().hex


@pytest.fixture
def join(valkey, database):
    queues = []

    def start(name, is_worker=True, is_fit=lambda: True):
        queues.append(queue := FleetQueue(valkey.url, database, Member(name, is_worker, ""), True, is_fit))
        queue.start()
        return queue

    yield start
    with ThreadPoolExecutor() as pool:
        list(pool.map(FleetQueue.stop, queues))


@pytest.fixture
def leases_of(valkey, database):
    def renewed(name):
        leases = Leases(Connection(valkey.url, database), Member(name, True, ""), is_first=True)
        for _ in range(2):
            leases.renew(())
        return leases

    return renewed


def news(name, **members):
    return News(Key("shop", "conversation", name), Urgency.LIVE, members)


def taken(queue):
    return eventually(lambda: queue.backlog.take(Urgency.LIVE, 0.1), 8)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 12, 31, 32, 40])
def test_the_shares_are_even_and_cover_each_partition_once(size):
    workers = [f"worker {number}" for number in range(size)]
    shares = [share_of(each, workers) for each in workers]
    assert Counter(partition for share in shares for partition in share) == Counter(PARTITIONS)
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_a_conversation_is_on_one_worker_at_a_time_while_another_joins(join):
    working, overlaps, done, workers, stopping = {}, [], set(), set(), threading.Event()

    def work(queue):
        while not stopping.is_set():
            items = queue.backlog.take(Urgency.LIVE, 0.05)
            own = [each for each in items if queue.term(each.key)]
            overlaps.extend(each.key for each in own if working.setdefault(each.key, queue) is not queue)
            time.sleep(0.6 * bool(own))  # across renewals
            for each in own:
                if queue.may_store(each.key):
                    done.update(each.news.members)
                    workers.add(queue)
                working.pop(each.key, None)
            queue.add([each.news for each in items if each not in own])
            for each in items:
                queue.backlog.done(each)

    ingest, threads, sent = join("ingest", is_worker=False), [], set()
    try:
        for name in "ab":
            threads.append(threading.Thread(target=work, args=[join(name)]))
            threads[-1].start()
            while len(workers) < len(threads) and len(sent) < 20_000:
                ingest.add(some := [news(str(at), **{f"run {len(sent) + at}": 0}) for at in range(50)])
                sent.update(*(each.members for each in some))
                time.sleep(0.05)
        eventually(lambda: done == sent)
    finally:
        stopping.set()
        for each in threads:
            each.join()
    assert (overlaps, len(workers)) == ([], 2)
    eventually(lambda: not ingest.lag())


def test_a_worker_that_has_lost_the_store_leaves_its_work_and_the_lead_to_the_next(join, monkeypatch):
    monkeypatch.setattr("beliefscope.collector.pipeline.fleet.leases.SECONDS_A_LEASE", 2)
    is_cut_off = threading.Event()
    first = join("first", is_fit=lambda: not is_cut_off.is_set())
    first.add([news("talk")])
    [item] = taken(first)
    is_cut_off.set()
    second = join("second")
    assert [each.key for each in taken(second)] == [item.key] and not first.may_store(item.key)
    eventually(lambda: LEADER in second.leases.view.terms)


def test_news_is_not_lost_with_the_answer_that_carried_it(join):
    queue = join("only")
    read, lost, is_patched = queue._streams.read, [], threading.Event()

    def lose_the_first(streams):
        is_patched.set()
        if (entries := read(streams)) and not lost:
            lost.extend(entries)
            with queue._streams._connection.client():
                raise ConnectionError
        return entries

    with mock.patch.object(queue._streams, "read", lose_the_first):
        assert is_patched.wait(60)  # the read that had begun has ended
        queue.add([news("talk")])
        assert [each.key.name for each in taken(queue)] == [each.news.key.name for each in lost] == ["talk"]


def test_a_request_fails_over_when_its_receiver_loses_its_connection(valkey, join):
    leader, asker = join("leader"), join("asker", is_worker=False)

    def drop_on_receipt():
        leader.mailbox.requests.get(timeout=30)
        subscribers = valkey.client.client_list("pubsub")
        valkey.client.client_kill_filter(_id=sorted(int(each["id"]) for each in subscribers)[-2])

    threading.Thread(target=drop_on_receipt).start()
    with pytest.raises(Moved):
        asker.ask(LEADER, "findings", b"", seconds=30)


def test_a_lease_that_was_lost_is_not_taken_again_while_its_old_work_goes_on(leases_of):
    leases, partition = leases_of("slow"), partition_of(news("talk").key)
    before = leases.view
    with mock.patch("time.monotonic", return_value=before.until):
        assert not leases.view.terms
        for _ in range(3):
            leases.renew([partition])
        assert leases.view.terms.keys() == before.terms.keys() - {partition}
        assert not leases.view.terms.items() & before.terms.items()
        leases.renew(())
        assert partition in leases.view.terms


@pytest.mark.parametrize("loss", ["emptied", "back at a snapshot"])
def test_a_server_that_has_lost_data_gives_the_lead_only_to_the_worker_that_has_it(valkey, leases_of, loss):
    valkey.client.flushall()
    if loss != "emptied":
        leases_of("earlier").leave()
    valkey.client.save()
    leader, other = leases_of("leader"), leases_of("other")
    before = leader.view
    valkey.kill()
    valkey.start()
    for each in (other, other, leader, other):
        each.renew(())
    assert (other.view.holders[LEADER].id, leader.view.terms[LEADER]) == ("leader", before.terms[LEADER])
    assert leader.view.epoch == other.view.epoch != before.epoch


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("127.0.0.1:{port}", "takes a URL"),
        ("valkey://:{password}@127.0.0.1:port", "takes a URL"),
        ("valkey://:{password}@127.0.0.1:{port}?colour=red", "takes a URL"),
        ("valkey://127.0.0.1:{port}", "(?i)authenticat"),
        ("redis://:not-{password}@127.0.0.1:{port}", "(?i)invalid username-password"),
    ],
)
def test_a_queue_that_cannot_be_used_is_refused_without_its_password(valkey, url, reason):
    with pytest.raises(Refusal, match=reason) as refusal:
        Connection(url.format(port=valkey.port, password=PASSWORD), "any")
    assert PASSWORD not in str(refusal.value)
