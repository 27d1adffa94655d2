"""Spans outlast the collector's absence, and the process that made them."""

import gzip
import os
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from beliefscope import sdk as bs
from beliefscope.sdk import _outbox, _process, _spool
from support.kept import KEPT
from support.receiver import runs_from
from support.server import eventually, python
from support.tools import run

AGENT = """
import os, sys, time
from beliefscope import sdk as bs
@bs.tool
def tool(number): return number
@bs.agent
def agent(number): return tool(number)
"""
FLUSH = "from beliefscope import sdk as bs; assert bs.flush()"


def answers(receiver):
    """Of the runs that have come, each of which must be whole."""
    runs = runs_from(receiver.rows)
    assert [each for each in runs if each.gaps or each.dropped] == []
    return [each.end.answer for each in runs]


def started(program, url):
    env = os.environ | {"BELIEFSCOPE_ENDPOINT": url}
    return subprocess.Popen([sys.executable, "-c", program], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def unzipped(path):
    return gzip.decompress(path.read_bytes()[8:])


def test_the_next_process_delivers_what_was_left_once_and_masked(outage, spooled):
    done = python(AGENT + "agent({'password': 'hunter2-hunter2'})", outage.url, BELIEFSCOPE_API_KEY="key-0123456789")
    [warning] = done.stderr.splitlines()
    assert f"spans wait in {os.environ['BELIEFSCOPE_SPOOL_DIR']}" in warning
    folder = Path(os.environ["BELIEFSCOPE_SPOOL_DIR"])
    kept = b"".join(map(unzipped, spooled())) + str(list(folder.rglob("*"))).encode()
    assert b"[masked:" in kept and b"hunter2" not in kept and b"0123456789" not in kept
    assert {stat.S_IMODE(each.stat().st_mode) for each in [folder, *folder.rglob("*")]} == {0o600, 0o700}
    receiver = outage.end()
    assert python(AGENT + "agent(2)", outage.url, BELIEFSCOPE_API_KEY="key-0123456789").stderr == ""
    assert (len(answers(receiver)), len(receiver.rows), spooled()) == (2, 10, [])


@pytest.mark.parametrize("kept", sorted(KEPT.glob("*/spooled-*")), ids=lambda kept: kept.parent.name)
def test_what_an_earlier_release_spooled_is_delivered(outage, spooled, kept):
    python(AGENT + "agent(1)", outage.url)
    [own] = spooled()
    own.with_name(f"{time.time_ns():020}-gone-{kept.stat().st_size}-0{kept.suffix}").write_bytes(kept.read_bytes())
    receiver = outage.end()
    assert python(FLUSH, outage.url).stderr == ""
    assert answers(receiver) in ([1, "Delivered at last."], ["Delivered at last.", 1])


def test_forks_and_pools_share_a_spool_and_so_do_those_who_empty_it(outage, spooled):
    program = """
import multiprocessing
agent(0), bs.flush()
for number in (1, 2):
    if os.fork() == 0:
        agent(number)
        os._exit(0)
os.wait(), os.wait()
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(agent, range(3, 12), 1)
"""
    python(AGENT + program, outage.url)
    receiver = outage.end()
    for each in [started(FLUSH, outage.url) for _ in range(3)]:
        each.communicate(timeout=60)
        assert each.returncode == 0
    assert (sorted(answers(receiver)), len(receiver.rows), spooled()) == (list(range(12)), 60, [])


def test_files_are_taken_over_only_once_their_process_is_dead_whatever_its_forks_do(outage, spooled):
    program = """
import signal
agent(1), bs.flush()
if os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
print(flush=True)
os.kill(os.getpid(), signal.SIGSTOP)
"""
    with started(AGENT + program, outage.url) as process:
        try:
            process.stdout.readline()
            os.waitpid(process.pid, os.WUNTRACED)
            receiver = outage.end()
            python(FLUSH, outage.url)
            assert receiver.rows == []
        finally:
            process.kill()
        process.wait()
        python(FLUSH, outage.url)
    assert (answers(receiver), spooled()) == ([1], [])


def test_a_kill_in_mid_write_costs_only_that_file(outage, spooled):
    program = """
agent(1), bs.flush()
sys.addaudithook(lambda event, arguments: event == "os.rename" and os.kill(os.getpid(), 9))
agent(2), bs.flush()
"""
    with started(AGENT + program, outage.url) as process:
        assert process.wait(60) == -9
    folder = spooled()[0].parent
    assert len(list(folder.glob("*.partial"))) == 1
    receiver = outage.end()
    python(FLUSH, outage.url)
    assert (answers(receiver), list(folder.iterdir())) == ([1], [])


def test_a_damaged_file_is_counted_on_its_run_and_holds_up_no_other(outage, spooled):
    python(AGENT + "for number in range(4): agent(number), bs.flush()", outage.url)
    cut, flipped, noise, _ = spooled()
    cut.write_bytes(cut.read_bytes()[:-30])
    flipped.write_bytes(flipped.read_bytes()[:-100] + b"?" * 50 + flipped.read_bytes()[-50:])
    noise.write_bytes(b"\xff" * 500)
    receiver = outage.end()
    assert "file in the spool was damaged" in python(FLUSH.replace("assert", "assert not"), outage.url).stderr
    told = [(each.end.answer, [(one.spans, one.reason) for one in each.dropped]) for each in runs_from(receiver.rows)]
    assert (told, spooled()) == ([(None, [(5, "damaged")])] * 2 + [(3, [])], [])


def test_spans_go_only_to_their_own_endpoint_project_and_key(outage, received, spooled):
    program = """
for settings in ({"api_key": "one"}, {"project": "blue"}):
    bs.configure(**settings)
    agent(1)
"""
    python(AGENT + program, outage.url)
    receiver = outage.end()
    bs.configure(api_key="one")
    for settings in ({}, {"endpoint": outage.url, "project": "red"}, {"project": "default", "api_key": "two"}):
        bs.configure(**settings)
        run()(lambda: 2)
        assert bs.flush() == (settings.get("api_key") != "two")  # which leaves this agent's spans under "one" unsent
    assert (answers(received), answers(receiver), len(spooled())) == ([2], [2, 2], 2)
    # A key can't stand for another project than the one that is named.
    bs.configure(project="blue")
    run()(lambda: 3)
    eventually(lambda: len(spooled()) == 1 and bs.flush())
    assert answers(receiver) == [1, 2, 2, 3]


def only_new_key(status):
    return lambda headers, rows: rows if headers["authorization"] == "Bearer new" else status


@pytest.mark.parametrize("status", [401, 403])
def test_a_rotated_key_warns_once_and_loses_nothing(received, caplog, status):
    received.judge = only_new_key(status)
    bs.configure(api_key="old")
    for number in range(3):
        run()(lambda number=number: number)
        assert not bs.flush()
    bs.configure(api_key="new")
    assert bs.flush()
    [warning] = caplog.messages
    assert f"answered {status}" in warning and "BELIEFSCOPE_API_KEY" in warning
    assert answers(received) == [0, 1, 2]


def test_spans_of_a_refused_key_go_out_with_the_same_agents_next_key(received, spooled):
    received.judge = only_new_key(401)
    python(AGENT + "agent(1)", received.url, BELIEFSCOPE_API_KEY="old")
    bs.configure(api_key="new")
    run(name="another")(lambda: 2)
    assert bs.flush() and answers(received) == [2]
    run(name="agent")(lambda: 3)
    eventually(lambda: bs.flush() and not spooled())
    assert answers(received) == [1, 2, 3]


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_kept_to_and_the_spans_are_spooled_meanwhile(outage, spooled, form):
    receiver = outage.end()
    later = "50" if form == "seconds" else time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 50))
    receiver.answers = [(429, {"Retry-After": later})]
    bs.configure(endpoint=outage.url, disabled=False)
    for count in (1, 2):
        run()(lambda: None)
        assert not bs.flush(30)
        assert (len(receiver.requests), len(spooled())) == (1, count)


def test_live_spans_pass_a_backlog_but_not_their_own_conversation(outage, monkeypatch):
    monkeypatch.setattr(_outbox, "BATCH_SPANS", 1)  # a request for each batch
    bs.configure(endpoint=outage.url, disabled=False)
    for number in range(12):
        run(conversation="talk" if number == 11 else None)(lambda number=number: number)
        assert not bs.flush()
    # A batch joins the backlog only when an attempt fails after it was made.
    eventually(lambda: bs.flush() or not _process._exporter._outbox._live)
    go_on = threading.Event()
    receiver = outage.end(judge=lambda headers, rows: go_on.wait(30) and rows)
    bs.flush(0.01)
    eventually(lambda: receiver.requests)
    run(conversation="talk")(lambda: "next turn")
    run()(lambda: "live")
    eventually(lambda: bs.flush(0.05) or len(list(_process._exporter._outbox)) >= 14)
    go_on.set()
    assert bs.flush()
    order = [runs_from([row])[0].end.answer for row in receiver.rows if row.role == "end"]
    assert order == [0, "live", *range(1, 12), "next turn"]


@pytest.mark.parametrize("collector", ["dead", "hanging", "slow", "busy"])
def test_exit_waits_two_seconds_at_most_and_spools_the_rest(outage, collector):
    # Only the time that it chooses to wait is counted, so that a loaded machine doesn't fail the test.
    program = """
import threading
wait = threading.Condition.wait
def timed(condition, timeout=None):
    began = time.monotonic()
    answer = wait(condition, timeout)
    if threading.current_thread() is threading.main_thread() and timeout:
        print(min(time.monotonic() - began, timeout))
    return answer
for project in ("one", "two", "one"):
    bs.configure(project=project)
    [agent(number) for number in range(20)]
threading.Condition.wait = timed
"""
    over = threading.Event()
    judges = {"hanging": lambda: over.wait(60) and 503, "slow": lambda: over.wait(0.9) and 503, "busy": lambda: 503}
    receiver = outage.end(judge=lambda _, rows: judges[collector]() or rows) if collector in judges else None
    done = python(AGENT + program, outage.url)
    assert sum(map(float, done.stdout.split())) < 2
    assert "not delivered" not in done.stderr
    over.set()
    receiver = receiver or outage.end()
    receiver.judge = lambda _, rows: rows
    for project in ("one", "two"):
        python("from beliefscope import sdk as bs; bs.flush()", outage.url, BELIEFSCOPE_PROJECT=project)
    assert len(answers(receiver)) == 60


@pytest.mark.parametrize("fault", ["full", "no folder", "off"])
def test_without_a_spool_spans_wait_in_memory(outage, tmp_path, fault):
    (tmp_path / "file").touch()
    setup = {
        "full": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))",
        "no folder": f"bs.configure(spool_dir={str(tmp_path / 'file' / 'spool')!r})",
        "off": "bs.configure(spool_mb=0)",
    }
    done = python(f"{AGENT}{setup[fault]}\nprint(agent(1), bs.flush())", outage.url)
    assert done.stdout == "1 False\n"
    assert "5 spans were not delivered" in done.stderr
    assert done.stderr.count("can't be used") == (fault != "off")
    assert list(Path(os.environ["BELIEFSCOPE_SPOOL_DIR"]).glob("*/*/*")) == []


def test_spans_in_memory_are_delivered_when_the_disk_fails(outage, tmp_path):
    (tmp_path / "file").touch()
    bs.configure(endpoint=outage.url, disabled=False, spool_dir=tmp_path / "file")
    run()(lambda: 1)
    assert not bs.flush()
    receiver = outage.end()
    assert bs.flush() and answers(receiver) == [1]


def test_the_agents_thread_never_touches_the_spool(outage, spooled):
    program = """
import threading
def note(event, arguments):
    if os.environ["BELIEFSCOPE_SPOOL_DIR"] in str(arguments[:1]):
        os.write(1, b"%r " % (threading.current_thread() is threading.main_thread()))
sys.addaudithook(note)
agent(1), bs.flush(), agent(2)
"""
    assert set(python(AGENT + program, outage.url).stdout.split()) == {"False"}
    assert len(spooled()) == 2


def test_a_captured_run_is_neither_spooled_nor_sent_and_leaves_the_spool_alone(outage, spooled):
    python(AGENT + "agent(1)", outage.url)
    receiver, before = outage.end(), spooled()
    program = """
from beliefscope import testing
with testing.capture() as captured:
    agent(2), bs.flush()
print(len(captured.runs), bs.flush())
"""
    assert python(AGENT + program, outage.url).stdout == "1 True\n"
    assert (receiver.requests, spooled()) == ([], before)


def test_what_nobody_came_for_in_thirty_days_is_removed(outage, received, spooled, monkeypatch, caplog):
    python(AGENT + "agent(1)", outage.url)
    monkeypatch.setattr(_spool, "_KEPT_SECONDS", 0)
    run()(lambda: None)
    assert bs.flush() and spooled() == []
    assert "30 days" in caplog.text


@pytest.mark.parametrize("size", [-1, "lots", float("nan"), float("inf"), True])
def test_a_bad_size_is_named(size):
    with pytest.raises(ValueError, match="spool_mb"):
        bs.configure(spool_mb=size)
