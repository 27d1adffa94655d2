"""GenAI spans that repeat the history: their memory and CPU, a restart after them, and their disk."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from loads.coding_runs import coding_run
from loads.figures import show, show_memory, times
from loads.run_spans import GenAiRun, SdkRun, decoding_seconds, requests_of, whole
from loads.watched_server import Server, Settings, watched
from server_load import request_of

_RUNS, _STEPS = 20, 150
# Nine of ten real runs are no longer.
_USUAL_STEPS = 30

Form = type[SdkRun] | type[GenAiRun]


def open_runs(settings: Settings) -> None:
    """20 open GenAI runs of 150 steps, against the same runs from the SDK. The scale adds runs."""
    runs, steps = settings.scaled(_RUNS), settings.shrunk(_STEPS, _USUAL_STEPS)
    sdk_cpu, sdk_peak = _cost_of_open_runs(settings, SdkRun, min(runs, _RUNS), steps)
    cpu, peak = _cost_of_open_runs(settings, GenAiRun, runs, steps)
    sizes, decoding = 0, 0.0
    for body in _in_step(_runs(GenAiRun, range(sample := min(runs, _RUNS)), steps)):
        sizes, decoding = sizes + len(body), decoding + decoding_seconds(body) * 1000 / (sample * steps)
    show(f"{runs} runs of {steps} steps, {sizes * runs / sample / 1e6:,.0f} MB of spans; by the SDK, {sample} runs")
    show_memory(peak, sdk_peak, "the SDK path's", "800 MB at most")
    show(f"CPU for 1,000 steps: {cpu:.1f} s, {times(cpu, sdk_cpu)} the SDK path's {sdk_cpu:.1f} s")
    rest = cpu - decoding
    show(f"the same, less {decoding:.2f} s of decoding: {rest:.1f} s, {times(rest, sdk_cpu)}", "2x at most")


def restart(settings: Settings) -> None:
    """A restart after 40 such runs have ended, against that of an empty store. The scale adds runs of 30 steps."""
    long, steps = settings.shrunk(2 * _RUNS), settings.shrunk(_STEPS, _USUAL_STEPS)
    total, empty, filled = settings.scaled(2 * _RUNS), settings.new_folder(), settings.new_folder()
    with watched(settings, empty):
        pass
    with watched(settings, filled) as server:
        for seed in range(total):
            server.send(requests_of(whole(GenAiRun(coding_run(seed, steps if seed < long else _USUAL_STEPS)))))
        server.wait(lambda: server.count_analysed() == total)
        server.wait(partial(server.has_analysed, min(total, 1000), _USUAL_STEPS, ended=True))
        server.settle()
    seconds = settings.shrunk(20, 5)
    idle_cpu, idle_peak, _, _ = _after_start(settings, empty, seconds)
    cpu, peak, stored, analysed = _after_start(settings, filled, seconds)
    show(f"{long} runs of {steps} steps and {total - long} of {_USUAL_STEPS}; the start and {seconds} s more")
    show_memory(peak, idle_peak, "an empty store's", "about 1x")
    show(
        f"CPU: {cpu:.1f} s, {times(cpu, idle_cpu)} an empty store's {idle_cpu:.1f} s",
        "about 1x, with nothing translated",
    )
    show(f"spans stored since the start: {stored:,.0f}; runs with a verdict: {analysed} of {total}")


def disk(settings: Settings) -> None:
    """Disk for one such run of 500 steps, against the SDK's. The scale multiplies the bytes, so its root the steps."""
    steps = settings.scaled(500, 0.5 if settings.scale > 1 else 1)
    sdk, genai = (_disk_of(settings, form, steps) for form in (SdkRun, GenAiRun))
    show(
        f"a run of {steps:,} steps: {genai / 1e6:.2f} MB, {times(genai, sdk)} the SDK's {sdk / 1e6:.2f} MB",
        "3x at most",
    )


def _runs(form: Form, seeds: range, steps: int) -> list[SdkRun | GenAiRun]:
    return [form(coding_run(seed, steps)) for seed in seeds]


def _in_step(runs: Sequence[SdkRun | GenAiRun]) -> Iterator[bytes]:
    """Yield each step of all the runs before the next, twenty runs to a request."""
    groups = [zip(*(run.steps() for run in runs[at : at + _RUNS]), strict=True) for at in range(0, len(runs), _RUNS)]
    for step in zip(*groups, strict=True):
        yield from (request_of(chain(*group)) for group in step)


def _cost_of_open_runs(settings: Settings, form: Form, runs: int, steps: int) -> tuple[float, int]:
    """Return the CPU for 1,000 steps, and the peak memory."""
    with watched(settings, memory=True) as server:
        server.send(requests_of(whole(form(coding_run(-1, 3)))))  # the first of each request loads code
        server.wait(partial(server.has_analysed, 1, 3))
        bodies = _in_step(_runs(form, range(runs), steps))
        [cpu] = server.cpu_of([(bodies, partial(server.has_analysed, runs, steps))])
    return cpu * 1000 / (runs * steps), server.peak_bytes


def _after_start(settings: Settings, folder: Path, seconds: int) -> tuple[float, int, float, int]:
    with watched(settings, folder, memory=True) as server:
        time.sleep(seconds)
        cpu, peak = server.running.cpu_seconds(), server.peak_bytes
        return cpu, peak, server.metric("spans_stored_total"), server.count_analysed()


def _disk_of(settings: Settings, form: Form, steps: int) -> float:
    with watched(settings) as server:
        empty = server.metric("store_bytes")
        server.send(requests_of(whole(form(coding_run(0, steps))), most_spans=10))
        server.wait(partial(server.has_analysed, 1, steps, ended=True))
        return _size_once_merged(server, settings.shrunk(15, 6)) - empty


def _size_once_merged(server: Server, seconds_unchanged: int) -> float:
    sizes: list[float] = []
    while len(sizes) < seconds_unchanged or len(set(sizes[-seconds_unchanged:])) > 1:
        sizes.append(server.metric("store_bytes"))
        if len(sizes) > 90:
            show("the store was still changing after 90 s")
            break
        time.sleep(1)
    return sizes[-1]
