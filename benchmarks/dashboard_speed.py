"""How long the run page takes in Chromium, beside the page of a 10-step run.

python benchmarks/dashboard_speed.py

Before each case the server is started anew, so that it has nothing in memory.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

from beliefscope import sdk as bs

ROUNDS = 3
PRESSES = 20
COMMAND = [sys.executable, "-m", "beliefscope.collector"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

# Each waits in the page, frame by frame, so that the time is that of the paint after.
UNTIL = "const until = async (done) => { do await new Promise(requestAnimationFrame); while (!done()); };"
DRAWN = """(steps) => document.querySelector("#verdict") && document.querySelector("#lanes .scatterlayer .trace")
    && document.querySelector("#curves")?.data?.[1]?.y.length === steps
    && document.querySelector("#curves .js-line")"""
OPENED = f"""async ([steps, link]) => {{ {UNTIL}
    const began = link ? performance.now() : 0;
    if (link) document.querySelector(".leads a").click();
    await until(() => ({DRAWN})(steps));
    const drawn = performance.now() - began;
    await until(() => document.querySelector("#heard"));
    return [drawn, performance.now() - began];
}}"""
STEPPED = f"""async (key) => {{ {UNTIL}
    const [began, title] = [performance.now(), () => document.querySelector("#run-title").textContent];
    const before = title();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key, bubbles: true }}));
    await until(() => title() !== before);
    await until(() => true);
    return performance.now() - began;
}}"""


@bs.tool
def get_policy() -> dict[str, Any]:
    return {"window_days": 30, "updated_at": "2026-03-01"}


@bs.tool
def read_cache() -> dict[str, Any]:
    return {"window_days": 14, "updated_at": "2025-11-12"}


@bs.tool
def get_stock(item: int, shelf: int) -> dict[str, Any]:
    return {"item": item, "units": item * 7 % 1000 + shelf, "note": "counted this morning"}


def stocktake(steps: int, beliefs: int) -> None:
    state = bs.watch({"stock": dict.fromkeys(map(str, range(beliefs)), 0)})
    for item in range(1, steps):
        if item in (1, steps // 2):
            bs.believe("window_days", (get_policy if item == 1 else read_cache)()["window_days"], confidence=0.9)
        else:
            state["stock"][str(item % beliefs)] = get_stock(item % beliefs, item)["units"]


def transcript(name: str, result: Any) -> dict[str, Any]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Summarise the logs."}]
    for number in range(9):
        call = {"id": f"c{number}", "function": {"name": "read_log", "arguments": json.dumps({"part": number})}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result if number == 0 else "empty"})
    return {"agent": name, "messages": messages}


def fill(url: str, folder: Path) -> dict[str, int]:
    """The steps of each case, by the name of its agent."""
    bs.configure(endpoint=url)
    sizes = {"10 steps": (10, 5), "1,000 steps": (1000, 50), "10,000 steps": (10_000, 50), "500 beliefs": (1000, 500)}
    for name, size in sizes.items():
        bs.agent(name=name, request="Count the stock.")(stocktake)(*size)
    bs.agent(name="10 steps, seen before", request="Count the stock.")(stocktake)(10, 5)
    assert bs.flush(120)
    nested: Any = "deep"
    for _ in range(130):
        nested = {"inner": nested}
    log = "".join(f"{line:07} GET /orders/{line % 977} answered in {line % 89} ms\n" for line in range(125_000))
    saved = {"5 MB result": log, "130 levels": nested}
    (folder / "runs.jsonl").write_text("".join(json.dumps(transcript(*each)) + "\n" for each in saved.items()))
    subprocess.run([*COMMAND, "import", folder / "runs.jsonl", "--endpoint", url], check=True, capture_output=True)
    subprocess.run([*COMMAND, "reanalyze", "--endpoint", url], check=True, capture_output=True)  # it waits for the end
    return {name: steps for name, (steps, _) in sizes.items()} | dict.fromkeys(saved, 10)


def listed(url: str) -> Any:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/api/v1/runs") as answer:
        return json.load(answer)["runs"]


@contextmanager
def server(data: Path) -> Iterator[str]:
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", "--data", data], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout
            yield re.findall(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def by_link(page: Page, url: str, name: str, steps: int) -> list[float]:
    page.goto(f"{url}/runs?agent={name}")
    page.locator(".leads a").wait_for()
    page.wait_for_timeout(1500)
    opened: list[float] = page.evaluate(OPENED, [steps, True])
    page.wait_for_timeout(500)
    presses = sorted(page.evaluate(STEPPED, "ArrowLeft" if at % 8 > 3 else "ArrowRight") for at in range(PRESSES))
    return [*opened, median(presses), presses[-1]]


def by_address(page: Page, url: str, name: str, steps: int) -> list[float]:
    """In a browser that has seen the dashboard before."""
    for _ in range(2):
        first_visit(page, url, "10 steps, seen before", 10)
    return first_visit(page, url, name, steps)


def first_visit(page: Page, url: str, name: str, steps: int) -> list[float]:
    [run_id] = [run["run_id"] for run in listed(url) if run["agent"] == name]
    page.wait_for_timeout(1000)
    page.goto(f"{url}/runs/{run_id}", wait_until="commit")
    return [page.evaluate(OPENED, [steps, False])[0]]


def measured(browser: Browser, data: Path, way: Callable[..., list[float]], name: str, steps: int) -> list[float]:
    rounds = []
    for _ in range(ROUNDS if way is by_link else 1):
        with server(data) as url, browser.new_page(viewport={"width": 1280, "height": 800}) as page:
            rounds.append(way(page, url, name, steps))
    return [median(each) for each in zip(*rounds, strict=True)]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        data = Path(scratch) / "data"
        with server(data) as url:
            cases = fill(url, Path(scratch))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        headings = (
            "drawn, by link",
            "with its step",
            "a step, median",
            "a step, slowest",
            "drawn, by address",
            "on a first visit",
        )
        print(f"{'':14}" + "".join(f"{each:>20}" for each in headings))
        baseline: list[float] = []
        for name, steps in cases.items():
            times = [
                each for way in (by_link, by_address, first_visit) for each in measured(browser, data, way, name, steps)
            ]
            baseline = baseline or times
            cells = (f"{ms:,.0f} ms {ms / base:4.1f}x" for ms, base in zip(times, baseline, strict=True))
            print(f"{name:14}" + "".join(f"{each:>20}" for each in cells), flush=True)


if __name__ == "__main__":
    main()
