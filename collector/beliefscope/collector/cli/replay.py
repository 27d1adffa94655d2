"""`beliefscope replay`."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TextIO

from beliefscope.schemas.paths import link
from beliefscope.schemas.records import to_data
from beliefscope.schemas.replay import Replay
from beliefscope.schemas.text import counted, printable
from beliefscope.sdk import _offline, _process
from beliefscope.sdk._settings import TRACES_PATH
from beliefscope.testing._plans import NOT_GIVEN
from beliefscope.testing._replay import replay

_SUSPECTS_SHOWN = 10


def run(arguments: argparse.Namespace) -> int:
    # Read now, since the agent's module may configure another.
    endpoint = (arguments.endpoint or _process.settings().url).rstrip("/").removesuffix(TRACES_PATH)
    with make_way_for_agent(arguments.allow) as output:
        found = replay(
            arguments.run,
            arguments.agent,
            factory=arguments.factory,
            finding=arguments.finding,
            suspects=arguments.suspect,
            neutralize=arguments.neutralize,
            replacement=getattr(arguments, "replace", NOT_GIVEN),
            against=arguments.against,
            check=arguments.check,
            search=arguments.search,
            repeat=arguments.repeat,
            max_trials=arguments.max_trials,
            allow=arguments.allow,
            stubs=dict(arguments.stub),
            any_arguments=arguments.any_arguments,
            arguments=arguments.arguments,
            turns=arguments.turns,
            timeout=arguments.timeout,
            store=not arguments.no_store,
            endpoint=endpoint,
            project=arguments.project,
            tuning=arguments.tuning,
            semantic=arguments.semantic,
            judge_url=arguments.judge_url,
            judge_model=arguments.judge_model,
            judge_cap=arguments.judge_cap,
            judge_window=arguments.judge_window,
            judge_cache=arguments.judge_cache,
            say=lambda text: print(text, file=sys.stderr, flush=True),
        )
        lines = (
            [json.dumps(asdict(found), default=to_data)] if arguments.json else map(printable, _told(found, endpoint))
        )
        print(*lines, sep="\n", file=output)
    return 0


def make_way_for_agent(allowed: list[str]) -> TextIO:
    """For the rest of the process, since the agent's threads and exit handlers may outlive the command's work.

    Its tools stay off, and what it prints goes to stderr. The command's own output goes to what this returns.
    """
    _offline.take_over_for_good(_offline.Offline(_process.settings(), frozenset(allowed)))
    sys.stdout.flush()
    output = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return output


def _told(found: Replay, endpoint: str) -> Iterator[str]:
    yield f"{found.verdict}: {found.reason}"
    for each in found.suspects[:_SUSPECTS_SHOWN]:
        yield f"  {each.tool}, step {each.step}: {each.before} -> {each.after}"
    for name, rate in (("Control:", found.control), ("Changed:", found.changed)):
        yield from [f"  {name} {rate}"] * (rate is not None)
    yield from (f"  {note}" for note in found.notes)
    yield from [f"  The agent ran {counted(found.trials, 'time')}. Intervals are 95%."] * bool(found.trials)
    if found.control_run_id:
        pair = {"a": found.control_run_id, "b": found.changed_run_id or found.run_id}
        yield f"  Side by side: {endpoint}{link('/compare', **pair)}"
