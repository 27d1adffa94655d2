"""One run while it is going: decides where steps begin and end, and hands finished parts to the exporter."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from beliefscope.schemas.belief import Expectation, Json
from beliefscope.schemas.chat import Ask
from beliefscope.schemas.context import OPENING_SUMMARY, Compaction, ContextEvent, summarised
from beliefscope.schemas.diff import Change
from beliefscope.schemas.pasted import RESULTS_KEPT
from beliefscope.schemas.run import (
    Call,
    End,
    Ending,
    Failure,
    Identity,
    Incomplete,
    Observation,
    Outcome,
    Start,
    Step,
)
from beliefscope.schemas.wire import MAX_EXPECTATIONS, MAX_STEP_TEXT, MAX_STEPS, Part, fitted
from beliefscope.sdk._beliefs import Beliefs
from beliefscope.sdk._context_sizes import ContextSizes
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._guard import warn_once
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._scope import UNRECORDED, within
from beliefscope.sdk._spans import Envelope, new_id
from beliefscope.sdk._step_text import shorten
from beliefscope.sdk._watch import Reading, Watch

_SNAPSHOT_INTERVAL = 10
_BELIEF_SIZE = 200
# How long a step has been idle, in nanoseconds, at each of the times that it is looked at.
_IDLE_LOOKS = (3 * 10**8, 15 * 10**8, 4 * 10**9)
_GROWING = ("observations", "replies", "reasoning", "retractions", "lasting_retractions", "expectations")


@dataclass(slots=True, eq=False)
class OpenCall:
    call: Call
    parent_span: int
    size: int
    span: int = field(default_factory=new_id)
    # Of a call that a framework began: the function or agent behind the tool, and whether its decorator has been met.
    function: object = None
    is_agent: bool = False
    taken: bool = False


class Recorder:
    """The host's code, such as a watched function, is never called under `lock`: it may take locks of its own."""

    open_runs: ClassVar[set["Recorder"]] = set()
    # Counts the calls that no run could claim. Any run that is open may have seen their results.
    stray_calls: ClassVar[int] = 0
    has_recorded: ClassVar[bool] = False

    def __init__(self, identity: Identity, exporter: Exporter, trace: int, parent_span: int | None) -> None:
        self.identity = identity
        self.trace = trace
        self.lock = threading.RLock()
        self.finished = False
        self.beliefs = Beliefs()
        self.context = ContextSizes()
        self.expected: dict[str, None] = {}
        # The keys that it has recalled of its own subject, and whether each is critical.
        self.recalled: dict[str, bool] = {}
        self.outcome: Outcome | None = None
        self.history: object = None
        self.unclaimed_calls: Counter[str] = Counter()
        # A framework tells the run of its model's turns, so a model client must not.
        self.has_framework = False
        # How many calls of a model that framework has under way.
        self.model_calls = 0
        self.has_own_calls = False
        self.latest_calls: deque[Call] = deque(maxlen=RESULTS_KEPT)
        # What still has something to add, such as a stream that is half read. The latest is called first.
        self.before_finish: dict[object, Callable[[], object]] = {}
        # How many seconds its end waits for the collector, once `flush` has been called in it.
        self.patience = 0.0
        self.exporter = exporter
        self._span, self._parent_span = new_id(), parent_span
        self._started = self._clock = time.time_ns()
        self._strays = Recorder.stray_calls
        self._watches: list[Watch] = []
        self._open_calls: dict[OpenCall, None] = {}
        self._executing: set[OpenCall] = set()
        self._blocks: list[str | None] = []
        self._block_has_step = False
        self._asked: list[Ask] = []
        self._turn_has_step = False
        self._adopted_ids: set[str] = set()
        self._summaries: set[int] = set()
        self._has_acted = False
        self._snapshot_at = 0
        self._interrupted_at: int | None = None
        # From then on a recall waits for its spans, since any of them may show a claim to be contaminated.
        self._has_claimed = False
        self._shown: list[Change] = []
        self._step_size = 0
        # How far the open step had got when it was last flushed.
        self._flushed: tuple[int, ...] = ()
        self._open_step(0, self._started)

    def backdate(self, started: int) -> None:
        """Before `start`, for a run that was known to be one only after it had begun."""
        self._started = self.step.started = min(started, self._started)

    def start(
        self, request: Json, incomplete: Incomplete | None, size: int, state: Watch | None, types: Json = None
    ) -> None:
        if state:
            self._watches.append(state)
            self.refresh()
            self.beliefs.take_diff()
        inherited = list(self.beliefs.now.values())
        Recorder.open_runs.add(self)
        Recorder.has_recorded = True
        self.exporter.idlers.add(self.show_if_idle)
        self.exporter.note_caller()
        start = Start(self._started, request, inherited, incomplete, types=types)
        self._emit(start, new_id(), self._span, size + _BELIEF_SIZE * len(inherited))

    def finish(
        self,
        status: Ending,
        answer: Json = None,
        failure: Failure | None = None,
        incomplete: Incomplete | None = None,
        size: int = 0,
    ) -> None:
        while self.before_finish:
            self.before_finish.popitem()[1]()
        self.refresh()
        with self.lock:
            if self.finished:
                return
            for unfinished in list(self._open_calls):
                unfinished.call.answered = False
                unfinished.call.incomplete = "cut" if unfinished.call.streamed else None
                self.end_call(unfinished)
            now = self._close_step()
            end = End(self._started, now, status, self.step.number + 1, answer, failure, self.outcome, incomplete)
            self._emit(end, self._span, self._parent_span, size)
            self.discard()

    def discard(self) -> None:
        """Stop recording, and let go of the host's objects: a thread or task may outlive the run."""
        self.finished, self.before_finish = True, {}
        self.latest_calls.clear()
        self.beliefs, self._watches, self.history, self._asked = Beliefs(), [], None, []
        self._open_step(self.step.number, self._clock)
        Recorder.open_runs.discard(self)
        self.exporter.idlers.discard(self.show_if_idle)

    def has_company(self) -> bool:
        """Whether a run that is no relative of this one is open."""
        family = self.identity.root_run_id or self.identity.run_id
        return any((run.identity.root_run_id or run.identity.run_id) != family for run in list(Recorder.open_runs))

    def add_watch(self, watch: Watch) -> None:
        """A watch replaces the one of the same name. Unnamed ones replace each other only where their keys meet."""
        rivals = [other for other in self._watches if other.name == watch.name]
        if rivals and watch.name is None:
            keys = within(UNRECORDED, watch.top_keys)
            rivals = [old for old in rivals if old.target is watch.target or keys & within(UNRECORDED, old.top_keys)]
        with self.lock:
            self._watches = [*(other for other in self._watches if other not in rivals), watch]

    def stop_watching(self) -> None:
        self._watches = []

    def refresh(self) -> None:
        """Bring the beliefs up to date with the watched objects."""
        state: Reading | None = None
        sources: dict[str, str] = {}
        for watch in self._watches:
            reading: Reading = within(UNRECORDED, watch.read)
            if watch.source:
                sources |= dict.fromkeys(reading.values, watch.source)
            state = state.joined(reading) if state else reading
        if state is None:
            return
        with self.lock:
            if self._claims and self.beliefs.would_change(self._claims, state):
                self._next_step()  # or the claim would never have been made
            self.beliefs.merge(state)
            for belief in self.beliefs.changed() if sources and self.step.number else ():
                if belief.source is None and belief.key in sources:
                    self.beliefs.put(belief.key, replace(belief, source=sources[belief.key]))
            self.note_incomplete(state.incomplete)

    def begin_call(self, tool: str, arguments: Json, size: int, call_id: str | None = None) -> OpenCall | None:
        if not self._shares_step(tool):
            self.refresh()
        with self.lock:
            if self.finished:
                return None
            if not self._shares_step(tool):
                self._next_step()
            ask, answers_for = self._take_ask(tool, arguments, call_id) if self._asked else None, tool
            if ask:
                self._turn_has_step = True
            elif self._asked and isinstance(arguments, dict):
                # A dispatcher such as run_tool(name, arguments) answers for the tool that it was told to run.
                answers_for = next((each.tool for each in self._asked if each.tool in arguments.values()), tool)
            self.step.call_count += 1
            self._has_acted = True
            self.unclaimed_calls[answers_for] += 1
            now = self._now()
            call = Call(self._call_id(ask.id if ask else call_id), tool, self.step.number, arguments, now, now)
            opened = OpenCall(call, self._step_span, size)
            self._open_calls[opened] = None
            self._executing.add(opened)
            return opened

    def asked(self) -> list[Ask]:
        """The calls of the model's latest turn that haven't begun."""
        return [] if self.finished else list(self._asked)

    def has_asked(self, tool: str, arguments: object) -> bool:
        return any(ask.tool == tool and ask.arguments == arguments for ask in self.asked())

    def is_open(self, opened: OpenCall) -> bool:
        return opened in self._open_calls

    def open_call_of(self, call_id: str | None) -> OpenCall | None:
        return next((each for each in list(self._open_calls) if each.call.id == call_id), None)

    def unclosed(self) -> list[Envelope]:
        """The open step and its open calls, as they would be sent if they ended now."""
        self.refresh()
        with self.lock:
            return self._unclosed()

    def with_pending(
        self, tool: str, arguments: Json, writes: bool | None, parent: str | None
    ) -> tuple[list[Envelope], str]:
        """The same with a call that hasn't begun, and that call's id."""
        self.refresh()
        with self.lock:
            shares = self._shares_step(tool) or self.step.number + 1 >= MAX_STEPS
            parts, now = self._unclosed(), self._now()
            call = Call(self._call_id(None), tool, self.step.number + (not shares), arguments, now, now, answered=False)
            call.writes, call.parent_call_id = writes, parent
            return [*parts, Envelope(self.identity, call, self.trace, new_id(), self._span)], call.id

    def show_if_idle(self) -> None:
        """For the export thread. While the agent thinks, a changed belief is sent ahead of its step's end."""
        self.send_claims()
        step, looks = self.step, self._looks
        # Without the lock so far: a run that is busy must not be made to wait.
        if self._open_calls or looks >= len(_IDLE_LOOKS) or time.time_ns() - self._clock < _IDLE_LOOKS[looks]:
            return
        watched = self._peek()
        with self.lock:
            if self.step is not step or self._open_calls:
                return
            self._looks += 1
            if (diff := self._updates(watched)) != self._shown:
                self._send_ahead(diff)

    def make_room(self, key: str, claim: object) -> None:
        """A step carries one value of a key, so a second claim under it opens the next step."""
        if self._claims.get(key, claim) != claim:
            self.refresh()
            with self.lock:
                if key in self._claims:
                    self._next_step()

    def note_claim(self, key: str, claim: object) -> None:
        """Under `lock`. The export thread sends it without waiting for the step to end."""
        self._claims[key] = claim
        self._has_claimed = self._has_unsent_claims = True
        self.exporter.keep_working()

    def send_claims(self) -> None:
        if self._has_unsent_claims:
            watched = self._peek()
            with self.lock:
                if self._has_unsent_claims:
                    self._send_ahead(self._updates(watched))

    def send_open_step(self) -> None:
        """From any thread. Send all that the step holds so far, unless that has been done."""
        watched = self._peek()
        with self.lock:
            step, sent = self.step, self._flushed
            self._flushed = self._clock, self._step_size, len(step.retractions), len(step.expectations)
            if (diff := self._updates(watched)) != self._shown or self._flushed != sent or self._has_unsent_claims:
                self._send_ahead(diff)

    def send_as_interrupted(self) -> None:
        """From any thread, for a process that may be killed. The run goes on, and its real end replaces this one."""
        with self.lock:
            self.send_open_step()
            if self._interrupted_at != self.step.number:
                self._interrupted_at = self.step.number
                end = End(self._started, self._now(), "interrupted", self.step.number + 1)
                self._emit(end, self._span, self._parent_span, 0)

    def _peek(self) -> dict[str, Json]:
        return {key: value for watch in self._watches for key, value in watch.peek().items()}

    def _updates(self, watched: dict[str, Json]) -> list[Change]:
        """A copy of a step replaces the one before, so after a flush each holds all that is recorded."""
        updates = self.beliefs.updates({key: value for key, value in watched.items() if key not in self._claims})
        return list({each.key: each for each in self.beliefs.diff() + updates}.values()) if self._flushed else updates

    def _send_ahead(self, diff: list[Change]) -> None:
        self._shown = diff
        early = replace(self._copy_of_step(max(self._clock + 1, time.time_ns())), diff=diff)
        early.context_events = list(self.step.context_events) if self._flushed else []
        if going := sum(each.call.step == early.number for each in self._open_calls):
            early.call_count, early.incomplete = early.call_count - going, early.incomplete or "opaque"
        self._emit(early, self._step_span, self._span, self._step_size + _BELIEF_SIZE * len(diff))
        self._has_unsent_claims, self._was_sent_ahead = False, True

    def _copy_of_step(self, now: int) -> Step:
        lists: dict[str, Any] = {name: copy(getattr(self.step, name)) for name in _GROWING}
        step = replace(self.step, ended=now, context_events=[], **lists)
        step.incomplete = step.incomplete or ("opaque" if self._strays != Recorder.stray_calls else None)
        return step

    def _unclosed(self) -> list[Envelope]:
        now = self._now()
        closed = replace(self._copy_of_step(now), diff=self.beliefs.diff())
        parts: dict[int, Part] = {each.span: replace(each.call, ended=now, answered=False) for each in self._open_calls}
        parts[self._step_span] = closed
        return (
            []
            if self.finished
            else [Envelope(self.identity, parts[span], self.trace, span, self._span) for span in parts]
        )

    def set_executing(self, opened: OpenCall, executing: bool) -> None:
        """A suspended generator doesn't hold its step open."""
        with self.lock:
            if executing and opened in self._open_calls:
                self._executing.add(opened)
            else:
                self._executing.discard(opened)

    def end_call(self, opened: OpenCall) -> None:
        with self.lock:
            if opened in self._open_calls:
                del self._open_calls[opened]
                self._executing.discard(opened)
                opened.call.ended = self._now()
                self.latest_calls.append(opened.call)
                self._emit(opened.call, opened.span, opened.parent_span, opened.size)

    def observe(self, observation: Observation, size: int, incomplete: Incomplete | None, opens_step: bool) -> None:
        if opens_step and not self._shares_step():
            self.refresh()
        with self.lock:
            if opens_step and not self._shares_step():
                self._next_step()
            if self._has_room(size):
                self.step.observations.append(observation)
            self.note_incomplete(incomplete)

    def model_turn(self, text: str, asks: list[Ask], reasoning: str = "") -> None:
        with self.lock:
            self.aside(text, reasoning)
            self._asked, self._turn_has_step = list(asks), False

    def aside(self, text: str, reasoning: str = "") -> None:
        """A model's reply that is no turn of the agent's, and so leaves the calls that it has asked for standing."""
        with self.lock:
            self._has_acted |= bool(text)
            if text and self._has_room(len(text)):
                self.step.replies.append(text)
            if reasoning and self._has_room(len(reasoning)):
                self.step.reasoning.append(reasoning)

    def expect(self, expectation: Expectation) -> None:
        with self.lock:
            self.expected[expectation.key] = None
            if len(self.step.expectations) < MAX_EXPECTATIONS:
                self.step.expectations.append(expectation)
            else:
                self.note_incomplete(cut_at("expected"))

    def add_event(self, event: ContextEvent, size: int) -> None:
        with self.lock:
            self.context.compacted |= isinstance(event, Compaction)
            if self._has_room(size + _BELIEF_SIZE):
                self.step.context_events.append(event)

    def add_summary(self, summary: str, opens_step: bool = True) -> None:
        """Record a summary that stands in for earlier messages. It has a step of its own, so that it follows them."""
        if hash(summary) in self._summaries:
            return
        self._summaries.add(hash(summary))
        self.refresh()
        with self.lock:
            # The history may just have been seen to shrink, or the agent may have recorded this itself.
            known = [each for each in self.step.context_events[-1:] if isinstance(each, Compaction)]
            if known and known[0].kept is not None:
                return
            del self.step.context_events[len(self.step.context_events) - len(known) :]
            if not self._has_acted:
                self.observe(Observation(OPENING_SUMMARY, summary), len(summary), None, opens_step=False)
            elif opens_step and not self._shares_step():
                self._next_step()
            sizes = (known[0].before, known[0].after) if known else ()
            self.add_event(summarised(summary, *sizes), len(summary))
            self.context.compacted &= not known

    def enter_block(self, name: str | None) -> None:
        self.refresh()
        with self.lock:
            self._blocks.append(name)
            self._next_step()

    def exit_block(self, name: str | None) -> None:
        with self.lock:
            self._blocks.remove(name)
            self._block_has_step = False

    def note_incomplete(self, incomplete: Incomplete | None) -> None:
        self.step.incomplete = self.step.incomplete or incomplete

    def _shares_step(self, tool: str | None = None) -> bool:
        same_turn = self._turn_has_step and any(ask.tool == tool for ask in self._asked)
        return bool(self._executing) or self._block_has_step or same_turn

    def _take_ask(self, tool: str, arguments: Json, call_id: str | None) -> Ask | None:
        asks = [ask for ask in self._asked if ask.tool == tool and call_id in (None, ask.id)]
        if not asks:
            return None
        ask = next((ask for ask in asks if ask.arguments == arguments), asks[0])
        self._asked.remove(ask)
        return ask

    def _call_id(self, offered: str | None) -> str:
        # Some models number their calls from zero in every turn.
        if offered is None or offered in self._adopted_ids:
            return f"call_{new_id(6):012x}"
        self._adopted_ids.add(offered)
        return fitted(offered)

    def _has_room(self, size: int) -> bool:
        if self._step_size <= MAX_STEP_TEXT < self._step_size + size:
            self.note_incomplete(cut_at("step"))
            self._step_size = shorten(self.step)
        self._step_size += size
        return self._step_size <= MAX_STEP_TEXT

    def _next_step(self) -> None:
        if self.step.number + 1 >= MAX_STEPS:
            warn_once("steps", f"a run reached {MAX_STEPS:,} steps; the rest of it is recorded as its last step.")
            return
        self._open_step(self.step.number + 1, self._close_step())
        self._block_has_step = bool(self._blocks)
        self.step.name = self._blocks[-1] if self._blocks else None

    def _open_step(self, number: int, now: int) -> None:
        self.step = Step(number, now, now)
        self._step_span, self._step_size = new_id(), 0
        self._looks = 0
        self._shown = []
        self._flushed = ()
        self._claims: dict[str, object] = {}
        self._has_unsent_claims = self._was_sent_ahead = False

    def _close_step(self) -> int:
        step, held = self.step, self.beliefs.now
        step.ended = self._now()
        step.diff, step.context = self.beliefs.take_diff(), self.context.take_change()
        # A larger state is sent whole less often, so that snapshots cost about ten beliefs a step.
        if step.number - self._snapshot_at >= max(_SNAPSHOT_INTERVAL, len(held) // 10):
            step.snapshot, self._snapshot_at = list(held.values()), step.number
        if self._strays != Recorder.stray_calls:
            self._strays = Recorder.stray_calls
            self.note_incomplete("opaque")
        size = min(self._step_size, MAX_STEP_TEXT) + _BELIEF_SIZE * (len(step.diff) + len(step.snapshot or ()))
        self._emit(step, self._step_span, self._span, size, self._was_sent_ahead)
        return self._now()

    def _now(self) -> int:
        # The engine orders events by time, so time within a run never stands still or goes back.
        now = time.time_ns()
        self._clock = now = now if now > self._clock else self._clock + 1
        return now

    def _emit(self, part: Part, span: int, parent: int | None, size: int, replaces: bool = False) -> None:
        if not self.finished:
            envelope = Envelope(self.identity, part, self.trace, span, parent, size, self._started, replaces)
            self.exporter.submit(envelope, self._has_claimed)
