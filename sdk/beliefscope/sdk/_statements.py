"""What an agent can say about its run. Only a critical belief can raise, and outside a run it does nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime
from math import isfinite
from typing import TypeVar, get_args

from beliefscope.schemas.belief import Belief, BeliefKind, Expectation, kind_of
from beliefscope.schemas.run import Observation, Outcome
from beliefscope.schemas.text import preview
from beliefscope.schemas.wire import MAX_STATED_BELIEFS, fitted
from beliefscope.sdk import _process
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._claims import Stated, see_off
from beliefscope.sdk._guard import guarded, warn_once
from beliefscope.sdk._history import record_messages
from beliefscope.sdk._ledger import ClaimRefused
from beliefscope.sdk._limits import cut_at
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import current, in_force, live_run
from beliefscope.sdk._watch import Watch

T = TypeVar("T")


def watch(
    obj: T,
    *,
    name: str | None = None,
    include: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
) -> T:
    """Read beliefs from `obj` at the end of each step, and return it.

    It may be a dict, a dataclass, a Pydantic model, a plain object, or a function that returns one. Keys are
    dotted paths, under `name` if that is given. `include` and `exclude` take keys or shell patterns.
    """
    _watch(obj, name, include, exclude)
    return obj


@guarded
def _watch(obj: object, name: str | None, include: Iterable[str] | None, exclude: Iterable[str] | None) -> None:
    if run := run_of("watch"):
        run.add_watch(Watch(obj, None if name is None else as_key(name), include, exclude))


def believe(
    key: str,
    value: object,
    *,
    kind: BeliefKind | None = None,
    confidence: float | None = None,
    source: str | None = None,
    pinned: bool | None = None,
    expires_at: datetime | None = None,
    scope: str | Iterable[str] | None = None,
    lasting: bool | None = None,
    critical: bool | None = None,
) -> None:
    """State one belief. `kind`, `pinned`, `scope`, `lasting` and `critical` stay as they were unless given.

    `source` is `"user"`, `"system"`, or the name of the tool or source that the value came from. No tool
    result should change a `pinned` belief. A `lasting` one is kept on the run's subject, for the agents in `scope`.

    For one that is `critical`, here or in the ontology, this returns once any agent's next recall will give it.
    Otherwise it raises LedgerUnavailable or ClaimRefused.
    """
    if stated := _believe(key, value, kind, confidence, source, pinned, expires_at, scope, lasting, critical):
        see_off(stated)
    elif critical:
        raise ClaimRefused(
            "The critical belief can't be kept, because no run is being recorded, or its value is no data."
        )


@guarded
def _believe(
    key: str,
    value: object,
    kind: BeliefKind | None,
    confidence: float | None,
    source: str | None,
    pinned: bool | None,
    expires_at: datetime | None,
    scope: str | Iterable[str] | None,
    lasting: bool | None,
    critical: bool | None,
) -> Stated | None:
    """The claim, if it is one."""
    if not (run := run_of("believe")):
        return None
    key, capture = as_key(key), Capture()
    if kind is not None and kind not in get_args(BeliefKind):
        warn_once("kind", f"believe() ignored kind={kind!r}; the kinds are {', '.join(get_args(BeliefKind))}.")
        kind = None
    if expires_at is not None and not isinstance(expires_at, datetime):
        warn_once("expires_at", f"believe() ignored expires_at={expires_at!r}, which is no datetime.")
        expires_at = None
    sure = _number(confidence)
    if confidence is not None and (sure is None or not 0 <= sure <= 1):
        warn_once("confidence", f"believe() ignored confidence={confidence!r}, which is not from 0 to 1.")
        sure = None
    held = run.beliefs.now.get(key) or Belief(key, None, kind_of(key))
    lasts = bool(critical or (held.lasting if lasting is None else lasting))
    plain = capture.value(value)
    if lasts and capture.incomplete and isinstance(plain, str) and not isinstance(value, str):
        warn_once("unreadable", f"the belief {key} won't last, because its value, {preview(plain)}, is no data.")
        lasts = False
    if lasts:
        run.refresh()  # so that a watched value from before doesn't take its place
    belief = Belief(
        key=key,
        value=plain,
        kind=kind or held.kind,
        confidence=sure,
        source=None if source is None else as_key(source),
        pinned=held.pinned if pinned is None else bool(pinned),
        expires_at=expires_at and expires_at.astimezone(UTC),
        scope=held.scope if scope is None else tuple(map(as_key, [scope] if isinstance(scope, str) else scope)),
        lasting=lasts,
        critical=lasts and (held.critical or run.recalled.get(key, False) if critical is None else bool(critical)),
        stated_at=datetime.now(UTC) if lasts else None,
    )
    run.make_room(key, claim := replace(belief, stated_at=None))
    with run.lock:
        full = len(run.beliefs.now) >= MAX_STATED_BELIEFS and key not in run.beliefs.now
        if not full:
            run.beliefs.put(key, belief)
        run.note_incomplete(cut_at("stated") if full else "cut" if capture.incomplete == "cut" else None)
        if full or not lasts:
            return None
        run.note_claim(key, claim)
        return Stated(run, run.step.number, belief, may_be_critical=belief.kind == "constraint" and critical is None)


def retract(key: str, reason: str = "", *, lasting: bool | None = None) -> None:
    """Drop a belief, or all those under a key, on purpose, so that it doesn't count as forgotten.

    With `lasting`, it ends for the run's subject too. That is the default for one that the run has recalled, or
    stated as lasting. For a critical one this waits and raises as `believe` does.
    """
    for stated in _retract(key, reason, lasting) or ():
        see_off(stated)


@guarded
def _retract(key: str, reason: str, lasting: bool | None) -> list[Stated]:
    if not (run := run_of("retract")):
        return []
    name, why = as_key(key), Capture().key(reason)
    with run.lock:
        held = [run.beliefs.now[each] for each in run.beliefs.named(name)]
        recalled = [is_critical for each, is_critical in run.recalled.items() if f"{each}.".startswith(f"{name}.")]
    ended = [Belief(each.key, None, critical=each.critical) for each in held if each.lasting and lasting is not False]
    if (lasting or (lasting is None and recalled)) and name not in (each.key for each in ended):
        ended.append(Belief(name, None, critical=any(recalled)))
    for each in held:
        run.make_room(each.key, None)
    with run.lock:
        run.step.retractions.update(dict.fromkeys(run.beliefs.retract(name) or [name], why))
        for each in ended:
            run.step.lasting_retractions[each.key] = datetime.now(UTC)
            run.note_claim(each.key, None)
        return [Stated(run, run.step.number, each, retracts=True) for each in ended]


@guarded
def observe(content: object, *, source: str = "observation") -> None:
    """Record something that came in other than through a tool. The sources `user` and `system` are trusted."""
    if run := run_of("observe"):
        capture = Capture()
        observation = Observation(as_key(source), capture.value(content))
        run.observe(observation, capture.size, capture.incomplete, source != "system" or run.step.number > 0)


@guarded
def messages(history: Iterable[object]) -> None:
    """Record what is new in a list of OpenAI or Anthropic chat messages. Call it after each model reply."""
    if run := run_of("messages"):
        if isinstance(history, Iterator | str | dict):
            raise TypeError(f"it takes a list of messages, not a {type(history).__name__}")
        record_messages(run, history if isinstance(history, list | tuple) else list(history))


@guarded
def expect(key: str, value: object = None) -> None:
    """Name a key fact that the agent should keep, with its true value where that is known."""
    if run := run_of("expect"):
        run.expect(Expectation(as_key(key), Capture().value(value)))


def missing() -> list[str]:
    """The keys given to `expect` that the agent doesn't hold now."""
    return list(_missing() or ())


@guarded
def _missing() -> Sequence[str]:
    if not (run := run_of("missing")):
        return ()
    run.refresh()
    with run.lock:
        return [key for key in run.expected if not run.beliefs.holds(key)]


@guarded
def outcome(success: bool | None = None, score: float | None = None) -> None:
    """Say how the run turned out."""
    if run := run_of("outcome"):
        if score is not None and _number(score) is None:
            warn_once("score", f"outcome() ignored score={score!r}, which is no finite number.")
        run.outcome = Outcome(None if success is None else bool(success), _number(score))


def step(name: str | None = None) -> AbstractContextManager[None]:
    """Open a step that all calls and observations inside the block share."""
    return _Block(name)


# Not @contextmanager, which writes to an exception that passes through it, and so breaks a frozen one.
class _Block:
    def __init__(self, name: str | None) -> None:
        self._name = name
        self._entered: Recorder | None = None

    @guarded
    def __enter__(self) -> None:
        if run := run_of("step"):
            self._name = None if self._name is None else as_key(self._name)
            run.enter_block(self._name)
            self._entered = run

    @guarded
    def __exit__(self, *error: object) -> None:
        if self._entered:
            self._entered.exit_block(self._name)


def run_of(statement: str) -> Recorder | None:
    scope = in_force()
    if current.get() is None and _process.exporter():
        warn_once("outside", f"{statement}() was called outside any @agent run, where it does nothing.")
    return live_run(scope)


def as_key(key: object) -> str:
    return fitted(Capture().key(key)) or "''"


def _number(value: float | None) -> float | None:
    try:
        return float(value) if value is not None and isfinite(value) else None
    except (TypeError, ValueError, OverflowError):
        return None
