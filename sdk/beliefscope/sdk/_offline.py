"""What takes the collector's place in a test or a replay. `beliefscope.testing` builds on it."""

import json
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from beliefscope.schemas.belief import BeliefKind
from beliefscope.schemas.ledger import LastingBelief
from beliefscope.schemas.report import Finding
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._recorder import OpenCall, Recorder
from beliefscope.sdk._scope import current
from beliefscope.sdk._settings import Settings
from beliefscope.sdk._spans import Envelope

# The names of the tools that may run, as JSON. A replay sets it for the processes that the agent starts.
_REPLAYING = "BELIEFSCOPE_REPLAYING"


class ToolNotRun(RuntimeError):
    """A tool was called during a replay, where no recording could answer for it."""

    tool = ""


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    function: Callable[..., Any]


class Offline(Exporter):
    """Sends and spools nothing. Unless `allowed` is None, only the tools that it names may run."""

    def __init__(self, settings: Settings, allowed: Collection[str] | None) -> None:
        super().__init__(replace(settings, spool_bytes=0))
        self.allowed = allowed
        # They were going on other threads before it took over, and are none of its business.
        self.bystanders: set[Recorder] = set()

    def submit(self, envelope: Envelope, has_claims: bool = False) -> None:
        pass

    def keep_working(self) -> None:
        pass

    def objections(self, run: Recorder, unclosed: list[Envelope], call_id: str) -> list[Finding]:
        """For the guard. Raises where there is no verdict."""
        raise LookupError("a replay judges calls only in its own process")

    def lets_run(self, tool: str) -> bool:
        return self.allowed is None or tool in self.allowed

    def recall(self, subject: str, run: Recorder | None, kind: BeliefKind | None) -> list[LastingBelief]:
        return []

    def before_hosted(self, opened: OpenCall, function: object) -> None:
        """A framework is about to run a tool."""

    def call(self, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.lets_run(tool.name):
            return tool.function(*args, **kwargs)
        refusal = ToolNotRun(f"{tool.name} was not run, because this is a replay and no recording has the call")
        refusal.tool = tool.name
        raise refusal


tool_names: set[str] = set()
active = Offline(Settings(), json.loads(names)) if (names := os.environ.get(_REPLAYING)) else None
# Until then, this is all that a call has to look at.
was_used = active is not None
# The last replay and the threads that it left, which may have its work in a queue still. None once a real run starts.
left_behind: tuple[Offline, frozenset[threading.Thread]] | None = None


def in_charge() -> Offline | None:
    """A thread or task that outlives its trial stays with that trial, and so never gets to run a tool."""
    scope = current.get()
    run = scope.run if scope else None
    if scope and run and isinstance(own := run.exporter, Offline) and own.allowed is not None:
        is_shared_worker = scope.guessed is not None and active is not None
        return active if is_shared_worker else own
    if active is None and run is None and (left := left_behind):
        is_exiting = not threading.main_thread().is_alive()
        return left[0] if is_exiting or threading.current_thread() in left[1] else None
    return None if active and run in active.bystanders and not (run and run.finished) else active


def take_over_for_good(offline: Offline) -> None:
    global active, was_used
    active, was_used = offline, True
    if offline.allowed is not None:
        os.environ[_REPLAYING] = json.dumps(sorted(offline.allowed))


@contextmanager
def taking_over(offline: Offline) -> Iterator[None]:
    """For every thread of the process."""
    global active
    scope, before, told = current.get(), active, os.environ.get(_REPLAYING)
    offline.bystanders = {run for run in list(Recorder.open_runs) if not (scope and scope.run is run)}
    token = current.set(None)
    take_over_for_good(offline)
    try:
        yield
    finally:
        active = before
        current.reset(token)
        os.environ.pop(_REPLAYING, None)
        os.environ.update({} if told is None else {_REPLAYING: told})


@contextmanager
def replaying(offline: Offline) -> Iterator[None]:
    global left_behind
    try:
        with taking_over(offline):
            yield
    finally:
        left_behind = offline, frozenset(threading.enumerate()) - {threading.current_thread(), threading.main_thread()}
