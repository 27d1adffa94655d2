"""A flood of GenAI tool spans: how fast it is accepted and judged, and how long a fresh run waits behind it."""

import time
from collections import defaultdict
from dataclasses import replace
from itertools import cycle, product
from math import inf

from loads.coding_runs import hijacked_payment, lookups
from loads.figures import duration, show, show_delays, times
from loads.run_spans import GenAiRun, SdkRun, whole
from loads.watched_server import GaveUp, Server, Settings, watched
from loads.webhook import Alerts, alerts_of
from server_load import SENDERS, request_of

_CALLS, _RUNS_A_REQUEST, _RESULT_SIZE = 50, 10, 720
_SPANS_A_REQUEST = _CALLS * _RUNS_A_REQUEST
_TEMPLATES = 200
_TAG = "@@@@@@"
_PROJECTS = {"default": "the backlog's project", "payments": "another project"}
_TRIALS = 8

Trials = defaultdict[str, list[str]]


def flood(settings: Settings) -> None:
    """100,000 GenAI tool spans of 1 kB, against the same bytes as spans that make no run. The scale adds spans."""
    requests = settings.scaled(100_000 // _SPANS_A_REQUEST)
    templates, spans = _templates(requests), requests * _SPANS_A_REQUEST
    with watched(settings) as server:
        plain = [template.replace(b"gen_ai.", b"app_db.") for template in templates]
        server.send([plain[0].replace(_TAG.encode(), b"warmup")])  # the first of each request loads code
        cpu, seconds = server.running.cpu_seconds(), _timed_send(server, plain, len(plain))
        plain_cpu = (server.running.cpu_seconds() - cpu) / (len(plain) * _SPANS_A_REQUEST)
        plain_rate = len(plain) * _SPANS_A_REQUEST / seconds
    with watched(settings, memory=True) as server:
        poll = server.cost_of(lambda: (server.lag(), server.count_analysed()))
        idle, cpu, began = server.settle(), server.running.cpu_seconds(), time.perf_counter()
        rate, lags, judged = spans / _timed_send(server, templates, requests), [], 0
        # A backlog that lasts longer is measured by the part that has been judged.
        deadline = time.perf_counter() + settings.patience / 10

        def is_done() -> bool:
            nonlocal judged
            lags.append(server.lag())
            judged = server.count_analysed() * _CALLS
            return judged == spans or time.perf_counter() > deadline

        server.wait(is_done, pause=1)
        seconds, cpu = time.perf_counter() - began, server.running.cpu_seconds() - cpu
        cpu -= idle * seconds + len(lags) * poll
    show(f"{spans:,} tool spans of {len(templates[0]) // _SPANS_A_REQUEST:,} bytes, in runs of {_CALLS}")
    beside = f"{times(rate, plain_rate)} the {plain_rate:,.0f} of spans that make no run"
    show(f"accepted: {rate:,.0f} a second, {beside}", "20,000")
    if not judged:
        raise GaveUp(f"no run had been judged after {duration(seconds)}")
    judging = (cpu - spans * plain_cpu) / judged
    show(f"judged, less the CPU of accepting those: {1 / judging:,.0f} a CPU second", "5,000")
    both = judging + plain_cpu
    show(f"accepted and judged: {1 / both:,.0f} a CPU second, which is {times(both, plain_cpu)} those spans' CPU")
    show(f"{judged:,} judged after {duration(seconds)}; peak memory {server.peak_bytes / 1e6:,.0f} MB; {_lag(lags)}")


def fresh_run(settings: Settings) -> None:
    """The alert for a fresh drifting run behind that backlog, against an idle server. The scale adds spans."""
    requests = settings.scaled(100_000 // _SPANS_A_REQUEST)
    templates, runs = _templates(requests), requests * _RUNS_A_REQUEST
    idle, behind = Trials(list), Trials(list)
    with watched(settings) as server, alerts_of(server) as alerts:
        _send_hijacks(server, alerts, Trials(list))  # the first of each request loads code
        for _ in range(settings.shrunk(_TRIALS, 2)):
            _send_hijacks(server, alerts, idle)
        baselines = {name: alerts.delays(tools) for name, tools in idle.items()}
        _timed_send(server, templates, requests)
        lags, waiting = [], list[int]()
        for _ in range(_TRIALS):
            if (left := runs - server.count_analysed("&agent=reader")) == 0 and waiting:
                break
            waiting.append(left)
            lags.append(server.lag())
            _send_hijacks(server, alerts, behind)
        delays = {name: alerts.delays(tools) for name, tools in behind.items()}
    show(f"{requests * _SPANS_A_REQUEST:,} spans in {runs:,} runs")
    show(f"runs that waited: {waiting[0]:,} at the first trial, and {waiting[-1]:,} at the last")
    for name, each in delays.items():
        show_delays(name, each, baselines[name], "the idle", "2 s at most")
    show(f"alerts that never came: {sum(each.count(inf) for each in delays.values())}")
    show(_lag(lags), "the backlog shows there")


def _send_hijacks(server: Server, alerts: Alerts, trials: Trials) -> None:
    """Send a run of each form to each project, at once, and wait a second."""
    bodies = []
    for (project, where), form in product(_PROJECTS.items(), ("SDK", "GenAI")):
        script = hijacked_payment(tool := alerts.new_tool())
        run = SdkRun(script, project) if form == "SDK" else GenAiRun(script)
        bodies.append(request_of(whole(run), script.agent, project))
        trials[f"{form} run in {where}"].append(tool)
        alerts.expect(tool)
    server.send(bodies, len(bodies))
    time.sleep(1)


def _templates(requests: int) -> list[bytes]:
    """Return requests of whole runs. Past _TEMPLATES they go again, with new ids and a new word in each result."""
    templates = []
    for request in range(min(requests, _TEMPLATES)):
        spans = []
        for number in range(_RUNS_A_REQUEST):
            run = GenAiRun(lookups(request * _RUNS_A_REQUEST + number, _CALLS, _RESULT_SIZE))
            run.trace = _TAG.encode() + run.trace[len(_TAG) :]
            for at, move in enumerate(run.script.moves):
                spans.append(
                    run.tool(replace(move, result=f"[revision r{_TAG}]\n{move.result}"), f"c{_TAG}{number}_{at}")
                )
            spans.append(run.agent())
        templates.append(request_of(spans, "reader"))
    return templates


def _timed_send(server: Server, templates: list[bytes], requests: int) -> float:
    tagged = zip(range(requests), cycle(templates))
    began = time.perf_counter()
    server.send((body.replace(_TAG.encode(), b"%06x" % tag) for tag, body in tagged), SENDERS)
    return time.perf_counter() - began


def _lag(lags: list[float | None]) -> str:
    known = [lag for lag in lags if lag is not None]
    return f"the lag in /metrics reached {duration(max(known))}" if known else "/metrics has no lag"
