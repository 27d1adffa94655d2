import asyncio
import contextvars
import gc
import queue
import random
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import httpx
import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from beliefscope import sdk as bs
from support.tools import call, run


@bs.tool
async def echo(value):
    await asyncio.sleep(0.001)
    return value


def results(recorded):
    return [sorted(each.result for each in step.calls) for step in recorded.steps[1:]]


def test_100_concurrent_runs_in_one_loop_stay_apart(received):
    @bs.agent
    async def agent(number):
        state = bs.watch({})
        state["first"] = await echo(number)
        await asyncio.gather(echo(number), echo(number))

    async def main():
        await asyncio.gather(*map(agent, range(100)))

    asyncio.run(main())
    runs = received.runs()
    assert sorted(each.start.request["number"] for each in runs) == list(range(100))
    for each in runs:
        number = each.start.request["number"]
        assert (results(each), each.steps[1].diff[0].belief.value) == ([[number], [number, number]], number)


def test_tools_in_a_shared_thread_pool_belong_to_the_run_that_sent_them(received):
    together = threading.Barrier(3, timeout=30)

    @bs.tool
    def work(value):
        together.wait()
        return value

    with ThreadPoolExecutor(3) as pool:
        for letters in ("abc", "xyz"):
            run()(lambda letters=letters: list(pool.map(work, letters)))
        pool.submit(call, "outside", "no run").result()
    assert [results(each) for each in received.runs()] == [[["a", "b", "c"]], [["x", "y", "z"]]]


def test_a_multiprocessing_thread_pool_made_in_one_run_serves_others(received):
    pools = []

    @run()
    def _():
        pools.append(ThreadPool(1))
        pools[0].apply(call, ["tool", "first"])

    run()(lambda: pools[0].map(lambda value: call("tool", value), ["second"]))
    pools[0].terminate()
    assert [results(each) for each in received.runs()] == [[["first"]], [["second"]]]


def test_a_shared_worker_never_files_one_runs_call_under_another(received):
    jobs = queue.Queue()

    def work():
        for value in iter(jobs.get, None):
            call("tool", value)
            jobs.task_done()

    def send(value):
        jobs.put(value)
        jobs.join()

    @run("Ada's")
    def _():
        threading.Thread(target=work, daemon=True).start()
        send("for Ada")
        contextvars.Context().run(run("Bo's"), lambda: send("for Bo"))
        jobs.put(None)

    ada, bo = received.runs()
    assert (results(ada), results(bo), bo.steps[0].incomplete) == ([["for Ada"]], [], "opaque")


def test_tools_in_a_plain_thread_and_an_executor_of_the_loop(received):
    @bs.agent
    async def agent():
        thread = threading.Thread(target=call, args=["in_thread", "a"])
        thread.start()
        thread.join()
        await asyncio.get_running_loop().run_in_executor(None, call, "in_executor", "b")

    asyncio.run(agent())
    assert results(received.run()) == [["a"], ["b"]]


@pytest.mark.parametrize("kind", ["async", "sync"])
def test_a_generator_served_by_a_streaming_response(received, caplog, kind):
    @bs.agent
    async def async_answer(question):
        for word in ("one ", "two"):
            yield await echo(word)

    @bs.agent
    def sync_answer(question):
        for word in ("one ", "two"):
            yield call("echo", word)

    app = FastAPI()
    app.get("/ask")(lambda: StreamingResponse((async_answer if kind == "async" else sync_answer)("Count")))

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return (await client.get("http://app/ask")).text

    assert asyncio.run(ask()) == "one two"
    recorded = received.run()
    assert (results(recorded), recorded.end.answer, recorded.end.status) == ([["one "], ["two"]], "one two", "ok")
    assert not [record for record in caplog.records if record.levelname != "INFO"]


def test_a_call_left_unfinished_is_recorded_and_holds_no_step_open(received):
    @bs.tool
    def stream():
        yield from "abc"

    @run()
    def _():
        rows = stream()
        next(rows)
        call("next")
        return lambda: rows

    recorded = received.run()
    assert [(each.tool, each.answered) for step in recorded.steps for each in step.calls] == [
        ("stream", False),
        ("next", True),
    ]
    assert (recorded.end.steps, recorded.gaps) == (3, [])


def test_no_memory_is_retained_after_1000_runs(received):
    class State:
        def __init__(self):
            self.notes = "x" * 2000

    alive = weakref.WeakSet()

    @bs.agent
    def agent(number):
        state = bs.watch(State())
        alive.add(state)
        state.order = call("get_order", {"id": number, "text": "y" * 2000})

    def traced_after(count):
        for number in range(count):
            agent(number)
        assert len({row.run_id for row in received.spans()}) == count
        received.rows, received.bodies, received.requests = [], [], []
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = traced_after(100), traced_after(1000)
    finally:
        tracemalloc.stop()
    assert not alive
    assert after - before < 100_000  # the runs held 4 MB of text


def test_the_hosts_random_sequence_is_untouched(received):
    random.seed(1)
    expected = random.random()
    for _ in range(2):
        random.seed(1)
        assert run()(lambda: call("tool") or random.random()) == expected
    assert len(received.runs()) == 2
