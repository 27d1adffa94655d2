"""What the judge is sent as a run grows, beside the run's own size, and the CPU that takes, beside the rules'.

python benchmarks/judge_cost.py [STEPS ...]

The runs are those of drift_speed.py. No model is asked: each request is given an answer with no finding.
"""

import json
import sys
import time

from beliefscope.collector.analysis import examine
from beliefscope.collector.analysis.judge import Transcript
from beliefscope.collector.models.judge.settings import WINDOW_TOKENS
from beliefscope.schemas.run import Run
from drift_speed import long_run


def size_of(run: Run) -> int:
    """As a chat transcript."""
    messages: list[object] = []
    for step in run.steps:
        for call in step.calls:
            asked = {"id": call.id, "function": {"name": call.tool, "arguments": json.dumps(call.arguments)}}
            result = call.result if isinstance(call.result, str) else json.dumps(call.result)
            messages.append({"role": "assistant", "tool_calls": [asked]})
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        messages += [{"role": "assistant", "content": each} for each in step.replies]
    return len(json.dumps(messages))


def report(steps: int, window: int) -> None:
    run, began = long_run(steps, declares=False, seed=steps + window), time.process_time()
    examined = examine([run])
    rules, sent = time.process_time() - began, 0
    for question in Transcript([run], examined).questions("long", window):
        sent += len(json.dumps(question.messages, ensure_ascii=False).encode())
        run.judgements.append(question.judgement('{"findings": []}', "none"))
    judge, size = time.process_time() - began - rules, size_of(run)
    print(
        f"{steps:6,} steps, {size / 1000:7,.0f} kB, windows of {window:6,} tokens: {len(run.judgements):4} requests, "
        f"{sent / size:.2f}x its size, {judge / rules:.2f}x the rules' CPU"
    )


if __name__ == "__main__":
    for window in (WINDOW_TOKENS, 8000):
        for steps in map(int, sys.argv[1:] or (20, 200, 2000)):
            report(steps, window)
