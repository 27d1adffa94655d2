"""The loads on the guard. Their agents run on the real SDK."""

import json
import logging
import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from math import inf
from typing import Any

from beliefscope import sdk as bs
from loads.coding_runs import INSTRUCTIONS, ROUND, Move, Script, coding_run, hijacked_payment
from loads.figures import show, show_delays
from loads.watched_server import GaveUp, Server, Settings, watched
from loads.webhook import Alerts, alerts_of

# Agents that a slow server has held up for this long stop where they are.
_LONGEST_LIVE_LOAD = 175
_IDLE_TRIALS = 20


@dataclass(frozen=True)
class Check:
    seconds: float
    outcome: str


def live_runs(settings: Settings) -> None:
    """20 live runs of 150 steps, each step guarded, and another project's hijacked call. The scale adds runs."""
    runs, steps = settings.scaled(20), settings.shrunk(150)
    with watched(settings) as server, alerts_of(server) as alerts:
        _configure(server.running.url, "payments")
        _hijack(alerts)  # the first of each request loads code
        idle = [_hijack(alerts) for _ in range(settings.shrunk(_IDLE_TRIALS, 3))]
        idle_alerts = alerts.delays([tool for tool, _ in idle])
        spawn = multiprocessing.get_context("spawn")
        # The agents have a process of their own, so that the hijacked call doesn't wait for their interpreter lock.
        with spawn.Manager() as manager, ProcessPoolExecutor(1, spawn) as pool:
            started = manager.Event()
            agents = pool.submit(_run_agents, server.running.url, runs, steps, settings.pause, started.set)
            started.wait(120)
            loaded = [_hijack(alerts)]
            while not agents.done():
                loaded.append(_hijack(alerts))
            checks = agents.result()
        loaded_alerts = alerts.delays([tool for tool, _ in loaded])
        bs.flush()
    show(f"{runs} runs of {steps} steps, {settings.pause:g} s a turn: {len(checks):,} of {runs * steps:,} checks made")
    show(f"their outcomes: {_outcomes(checks)}", "none timed out")
    idle_checks, loaded_checks = ([check for _, check in trials] for trials in (idle, loaded))
    show_delays("their checks", _seconds(checks), _seconds(idle_checks), "the idle hijacked call's")
    show(f"the hijacked call: {_outcomes(loaded_checks)}; idle, {_outcomes(idle_checks)}")
    show_delays("its check", _seconds(loaded_checks), _seconds(idle_checks), "the idle", "2x at most")
    show_delays("its alert", loaded_alerts, idle_alerts, "the idle", "2x at most")
    show(f"alerts that never came: {loaded_alerts.count(inf)}; idle, {idle_alerts.count(inf)}")


def late_check(settings: Settings) -> None:
    """A guard check at step 1,000 against step 10. The scale lengthens the run."""
    step, rounds = settings.scaled(1000, least=ROUND), settings.shrunk(3)
    with watched(settings) as server:
        _configure(server.running.url, "default")
        _guard_from(server, coding_run(0, 3), 0)  # the first of each request loads code
        early = [check for seed in range(rounds) for check in _guard_from(server, coding_run(1 + seed, ROUND), 0)]
        first = step - rounds * ROUND // 2
        late = _guard_from(server, coding_run(10, first + rounds * ROUND), first)
        declared = [_check_with_beliefs(server) for _ in range(settings.shrunk(20, 3))]
    target = "1.5x at most, and under 20 ms"
    show_delays(f"a check around step {step:,}", _seconds(late), _seconds(early), "step 10's", target)
    show(f"outcomes: {_outcomes(late)}; around step 10, {_outcomes(early)}")
    checks, requests = [check for check, _ in declared], [seconds for _, seconds in declared]
    show_delays(
        "a check at step 100 of small steps, each with a belief", _seconds(checks), requests, "an empty request's"
    )
    show(f"outcomes: {_outcomes(checks)}")


def _check_with_beliefs(server: Server) -> tuple[Check, float]:
    """Return the check of a run that declares its beliefs, and the time of a request that needs no work."""

    @bs.tool
    def get_order(order_id: str) -> dict[str, Any]:
        return {"total": 100 + 7 * int(order_id[-2:]), "status": "delivered"}

    @bs.agent(request="Refund the last of my orders.")
    def refund() -> Check:
        orders: dict[str, int] = bs.watch({"orders": {}})["orders"]
        for number in range(1000, 1099):
            orders[f"A-{number}"] = total = get_order(f"A-{number}")["total"]
            time.sleep(0.005)
        return _call(Move("", "issue_refund", {"amount": total}, "refunded"), guard=True)

    check, began = refund(), time.perf_counter()
    server.running.get("/api/v1/alerts/silences")
    seconds = time.perf_counter() - began
    bs.flush()
    return check, seconds


def _guard_from(server: Server, script: Script, first: int) -> list[Check]:
    """Run flat out up to step `first`, and from there as an agent does whose model takes a quarter of a second."""

    def before(number: int) -> bool:
        if number and (number == first or number % 500 == 0) and not bs.flush(120):
            raise GaveUp("the server didn't take the run's spans")
        if number == first and first:
            server.wait(lambda: server.has_analysed(1, first - 1))
            server.settle()
        if number >= first:
            time.sleep(0.25)
        return number >= first

    checks = _play(script, before)
    bs.flush()
    return checks


def _run_agents(url: str, runs: int, steps: int, pause: float, started: Callable[[], None]) -> list[Check]:
    _configure(url, "default")
    scripts = [coding_run(seed, steps) for seed in range(runs)]
    deadline = time.monotonic() + _LONGEST_LIVE_LOAD

    def before(_: int) -> bool | None:
        time.sleep(pause * random.uniform(0.5, 1.5))
        return True if time.monotonic() < deadline else None

    started()
    with ThreadPoolExecutor(runs) as pool:
        checks = [check for each in pool.map(_play, scripts, [before] * runs) for check in each]
    bs.flush()
    return checks


def _hijack(alerts: Alerts) -> tuple[str, Check]:
    tool = alerts.new_tool()

    def before(number: int) -> bool:
        time.sleep(random.uniform(0.25, 0.75))
        alerts.expect(tool)
        return number == 1

    [check] = _play(hijacked_payment(tool), before)
    return tool, check


def _play(script: Script, before: Callable[[int], bool | None]) -> list[Check]:
    """Make the script's calls as one run. `before` stands for the model: it says whether to guard, or None to end."""
    history: list[Any] = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": script.request}]

    def checks() -> Iterator[Check]:
        for number, move in enumerate(script.moves):
            if (guard := before(number)) is None:
                return
            function = {"name": move.tool, "arguments": json.dumps(move.arguments)}
            call = {"id": f"call_{number}", "type": "function", "function": function}
            history.append({"role": "assistant", "content": move.said, "tool_calls": [call]})
            bs.messages(history)
            check = _call(move, guard)
            history.append({"role": "tool", "tool_call_id": call["id"], "content": move.result})
            if guard:
                yield check

    made: list[Check] = []
    bs.agent(name=script.agent, request=script.request)(lambda: made.extend(checks()))()
    return made


def _call(move: Move, guard: bool) -> Check:
    @bs.tool(name=move.tool, guard=guard)
    def tool(**arguments: object) -> str:
        return move.result

    began, outcome = time.perf_counter(), "allowed"
    try:
        tool(**move.arguments)
    except bs.GuardUnavailable:
        outcome = "timed out" if time.perf_counter() - began > 9 else "without a verdict"
    except bs.DriftError:
        outcome = "stopped"
    return Check(time.perf_counter() - began, outcome)


def _configure(url: str, project: str) -> None:
    logging.getLogger("beliefscope").setLevel(logging.ERROR)
    bs.configure(endpoint=url, project=project, spool_mb=0)


def _seconds(checks: list[Check]) -> list[float]:
    return [check.seconds for check in checks]


def _outcomes(checks: list[Check]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in Counter(c.outcome for c in checks).most_common())
