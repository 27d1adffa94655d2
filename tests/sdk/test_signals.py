"""A signal that ends the process costs no run, and leaves the program's handlers and exit status as they were."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from support.receiver import runs_from
from support.server import eventually, python

AGENTS = """
import asyncio, hashlib, os, signal, sys, threading, time
from beliefscope import sdk as bs
from beliefscope.sdk import _exit, _export
_export._LINGER = 600  # so that only the exit can have sent the spans
@bs.tool
def tool(number): return number
@bs.agent
def agent(number): return tool(number)
@bs.agent
def going(wait):
    tool(1), tool(2)
    wait()
def ready(): print("ready", flush=True)
def work(wait=lambda: (ready(), time.sleep(600))):
    [agent(number) for number in range(3)]
    going(wait)
def on_a_thread(*arguments):
    (thread := threading.Thread(target=work, args=arguments)).start()
    thread.join()
"""
# For the tests that are not about the time limit, on a machine that may be very busy.
PATIENT = "_exit._LIMIT, _exit._PATIENCE = 60, 50\n"
KEPT = {("agent", "ok", 2): 3, ("going", "interrupted", 3): 1}


def endings(receiver):
    runs = runs_from(receiver.rows)
    assert [each for each in runs if each.gaps] == []
    return Counter((each.identity.agent, each.end and each.end.status, each.step_count) for each in runs)


@contextmanager
def started(program, url, *before, **options):
    env = os.environ | {"BELIEFSCOPE_ENDPOINT": url}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*before, sys.executable, "-c", program], env=env, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def signalled(program, url, number=signal.SIGTERM, setup=PATIENT):
    """The exit status, and what was printed after the signal."""
    with started(AGENTS + setup + program, url) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        return process.wait(60), process.stdout.read()


BY_DEFAULT = {
    "a script": "try: work()\nfinally: print('went on')",
    "all runs on another thread": "on_a_thread()",
    "the main thread in C": "work(lambda: (ready(), hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)))",
    "after asyncio has let go of it": """
agent(0)
async def main(): asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, print)
asyncio.run(main())
agent(1), agent(2), going(lambda: (ready(), hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)))
""",
    "a handler that raises it again": """
def handler(number, frame):
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
_exit._PACKED_BY = 50
signal.signal(signal.SIGTERM, lambda *arguments: (handler(*arguments), print("went on", flush=True)))
work()
""",
    "the main thread holds the SDK's locks": """
from beliefscope.sdk._scope import current, halted
def hold():
    with (run := current.get().run).lock, run.exporter._lock:
        ready()
        while not halted.is_set(): time.sleep(0.01)
    bs.tool(lambda: print("called", flush=True))()
work(hold)
""",
    "a watched function needs a lock that the agent holds": """
lock = threading.Lock()
on_a_thread(lambda: (bs.watch(lambda: lock.acquire() and {}), lock.acquire(), ready(), time.sleep(600)))
""",
}


@pytest.mark.parametrize("program", BY_DEFAULT.values(), ids=BY_DEFAULT)
def test_sigterm_ends_the_process_once_its_runs_are_stored(received, program):
    assert signalled(program, received.url) == (-signal.SIGTERM, "")
    assert endings(received) == KEPT


def test_so_does_sighup(received):
    assert signalled("work()", received.url, signal.SIGHUP) == (-signal.SIGHUP, "")
    assert endings(received) == KEPT


HANDLED = {
    "set before": "signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))\nwork()",
    "with os._exit": "signal.signal(signal.SIGTERM, lambda *_: os._exit(3))\nwork()",
    "set after, and chained": """
def handler(*arguments):
    if callable(before): before(*arguments)
    sys.exit(3 if before is told is signal.SIG_DFL and signal.set_wakeup_fd(-1) == -1 else 4)
[agent(number) for number in range(3)]
told, before = signal.getsignal(signal.SIGTERM), signal.signal(signal.SIGTERM, handler)
going(lambda: (ready(), time.sleep(600)))
""",
    "asyncio": """
async def main():
    [agent(number) for number in range(3)]
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, (stop := asyncio.Event()).set)
    async def going(): tool(1), tool(2), ready(), await asyncio.sleep(600)
    task = asyncio.create_task(bs.agent(going)())
    await stop.wait()
asyncio.run(main())
sys.exit(3)
""",
}


@pytest.mark.parametrize("program", HANDLED.values(), ids=HANDLED)
def test_the_programs_own_handler_decides(received, program):
    assert signalled(program, received.url) == (3, "")
    assert endings(received) == KEPT


@pytest.mark.parametrize(
    "handler", ["signal.SIG_IGN", "lambda number, _: signal.signal(number, signal.SIG_DFL)"], ids=["ignored", "once"]
)
def test_a_program_that_outlives_the_signal_goes_on(received, handler):
    program = f"agent(0)\nsignal.signal(15, {handler})\nwork(lambda: (os.kill(os.getpid(), 15), bs.flush(), tool(3)))"
    python(AGENTS + program, received.url)
    assert endings(received) == {("agent", "ok", 2): 4, ("going", "ok", 4): 1}


def test_with_no_collector_the_runs_go_to_the_spool(outage):
    assert signalled("work()", outage.url) == (-signal.SIGTERM, "")
    receiver = outage.end()
    python("from beliefscope import sdk as bs; assert bs.flush()", outage.url)
    assert endings(receiver) == KEPT


@pytest.mark.parametrize(("handler", "status"), [("signal.SIG_DFL", -signal.SIGTERM), ("lambda *_: os._exit(3)", 3)])
def test_the_process_ends_even_if_the_sdk_is_stuck(received, handler, status):
    program = f"""
signal.signal(signal.SIGTERM, {handler})
from beliefscope.sdk._scope import current
on_a_thread(lambda: (current.get().run.lock.acquire(), ready(), time.sleep(600)))
"""
    assert signalled(program, received.url, setup="_exit._LIMIT = 0.4\n") == (status, "")


def test_a_worker_that_is_terminated_keeps_its_runs_and_spares_its_parent(received):
    program = """
import multiprocessing
forks = multiprocessing.get_context("fork")
agent(0)
for _ in range(20):
    (idle := forks.Process(target=time.sleep, args=[600])).start()
    idle.terminate(), idle.join()
is_ready = forks.Event()
(worker := forks.Process(target=work, args=[lambda: (is_ready.set(), time.sleep(600))])).start()
is_ready.wait(), worker.terminate(), worker.join()
print(idle.exitcode, worker.exitcode)
"""
    assert python(AGENTS + PATIENT + program, received.url).stdout == "-15 -15\n"
    assert endings(received) == KEPT | {("agent", "ok", 2): 4}


def test_uvicorn(received):
    program = """
import socket, uvicorn
async def app(scope, receive, send):
    await asyncio.to_thread(agent, 1)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body"})
uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error")).run([socket.socket(fileno=%d)])
"""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        with started(AGENTS + PATIENT + program % fd, received.url, pass_fds=[fd]) as process:
            with httpx.Client(timeout=60, trust_env=False) as client:
                assert [client.get(url).status_code for _ in range(20)] == [200] * 20
            process.terminate()
            assert process.wait(60) == -signal.SIGTERM
    assert endings(received) == {("agent", "ok", 2): 20}


def test_pid_1_goes_on_and_its_run_counts_as_interrupted_until_it_ends(received):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child"]
    program = AGENTS + "_export._LINGER = 0.05\nwork(lambda: (ready(), input(), tool(3)))"
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("a PID namespace can't be made here")
    with started(program, received.url, *unshare) as process:
        assert process.stdout.readline() == "ready\n"
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGTERM)
        eventually(lambda: sum(row.role == "end" for row in received.rows) == 4)
        assert endings(received) == KEPT
        process.communicate("\n", timeout=60)
    assert (process.returncode, endings(received)) == (0, {("agent", "ok", 2): 3, ("going", "ok", 4): 1})
