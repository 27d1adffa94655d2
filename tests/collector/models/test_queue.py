import threading
import time
from contextlib import ExitStack

import pytest

from beliefscope.collector.models import queue as module
from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.errors import Outage, OverBudget
from beliefscope.collector.models.queue import ModelQueue, Urgency
from beliefscope.collector.store import RunKey
from support.model_server import Spending, client_at
from support.server import eventually


def runs(*names):
    return [RunKey("default", str(name)) for name in names]


class Job:
    def __init__(self, queue, act=lambda turn: True, at_once=1):
        self.act, self.seen = act, []
        self.line = queue.line(self, client_at("http://127.0.0.1/never-asked")[0], at_once)

    def backlog(self):
        return []

    def work(self, turn):
        self.seen.append(turn.run.run_id)
        is_done = self.act(turn)
        turn.answered()
        return is_done

    def drained(self):
        return eventually(lambda: not self.line.waiting()) and self.seen


@pytest.fixture
def queue(monkeypatch):
    monkeypatch.setattr(module, "_FIRST_PAUSE", 0.01)
    with ExitStack() as stack:
        stack.callback((made := ModelQueue(Budget(Spending(), 1000, lambda: 0))).stop)
        yield made


def test_the_most_urgent_goes_first_and_a_long_run_takes_turns(queue):
    job = Job(queue, lambda turn: turn.run.run_id != "long" or job.seen.count("long") == 2)
    job.line.add(runs("stored", "asked"), Urgency.STORED)
    job.line.add(runs("long", "live"), Urgency.LIVE)
    job.line.add(runs("asked"), Urgency.ASKED)
    job.line.add(runs("live"), Urgency.STORED)
    queue.start()
    assert job.drained() == ["asked", "long", "live", "long", "stored"]


def test_outdate_waits_for_no_request_and_keeps_the_answer_about_an_edited_run_from_being_stored(queue):
    released, stored = threading.Event(), []

    def act(turn):
        released.wait(60)
        with turn.storing():
            stored.append(turn.run.run_id)
        return True

    job = Job(queue, act, at_once=3)
    queue.start()
    job.line.add(runs("edited", "other"), Urgency.LIVE)
    eventually(lambda: len(job.seen) == 2)
    job.line.add(runs("other"), Urgency.LIVE)
    queue.outdate(runs("edited"))
    assert (stored, job.seen.count("other"), job.line.waiting()) == ([], 1, 2)
    released.set()
    assert sorted(job.drained()) == ["edited", "edited", "other", "other"]
    assert sorted(stored) == ["edited", "other", "other"]


def test_every_line_leaves_the_last_of_the_cap_to_urgent_runs(queue):
    one, other = Job(queue), Job(queue)
    with queue.budget.reserve(900):
        other.line.add(runs("extracted"), Urgency.LIVE)
    for urgency in Urgency:
        one.line.add(runs(urgency.name), urgency)
    queue.start()
    eventually(lambda: one.line.waiting() == 2 and other.line.is_capped)
    assert (one.seen, other.seen) == (["ASKED", "URGENT", "URGENT_STORED"], [])


def test_an_outage_holds_up_only_its_own_line_and_heals(queue):
    healed, times = threading.Event(), []

    def act(turn):
        times.append(time.monotonic())
        if not healed.is_set():
            raise Outage("answered HTTP 529", wait=0.1)
        return True

    down, up = Job(queue, act), Job(queue)
    queue.start()
    down.line.add(runs(1, 2), Urgency.LIVE)
    assert "endpoint answered HTTP 529" in eventually(lambda: down.line.trouble)
    up.line.add(runs(1, 2), Urgency.LIVE)
    assert (up.drained(), up.line.trouble, down.line.waiting()) == (["1", "2"], None, 2)
    healed.set()
    assert (set(down.drained()[-2:]), down.line.trouble, times[1] - times[0] >= 0.1) == ({"1", "2"}, None, True)


@pytest.mark.parametrize("error", [OverBudget(86_400, leaves_room=True), KeyError()])
def test_a_run_that_is_too_dear_or_meets_a_bug_lets_the_others_pass(queue, error):
    def act(turn):
        if turn.run.run_id == "stuck":
            raise error
        return True

    job = Job(queue, act)
    job.line.add(runs("stuck"), Urgency.LIVE)
    job.line.add(runs("stored"), Urgency.STORED)
    queue.start()
    eventually(lambda: job.line.waiting() == 1 and job.line.trouble)
    assert (job.seen[:2], job.line.holds(*runs("stuck"))) == (["stuck", "stored"], True)


def test_a_large_backlog_leaves_half_the_cap_to_live_runs_until_the_next_day(monkeypatch):
    monkeypatch.setattr(module, "_LARGE_BACKLOG", 2)
    now = [86_399.8]
    queue = ModelQueue(Budget(Spending(), 1000, lambda: now[0]))

    def act(turn):
        with queue.budget.reserve(200):
            return True

    job = Job(queue, act)
    job.line.add(runs(*range(6)), Urgency.STORED)
    job.line.add(runs("early"), Urgency.LIVE)
    queue.start()
    assert "until 00:00 UTC" in eventually(lambda: job.line.trouble)
    job.line.add(runs("late"), Urgency.LIVE)
    eventually(lambda: not job.line.holds(*runs("late")))
    now[0] += 1
    assert job.drained() == ["early", "0", "1", "late", "2", "3", "4", "5"]
    queue.stop()
