"""Reading a subject's lasting beliefs. Each call raises LedgerUnavailable unless the collector has answered."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar, get_args

from beliefscope.schemas.belief import BeliefKind, Json
from beliefscope.schemas.ledger import PAST_RECALL, RECALL, TRUSTED_RECALL, TRUSTED_VOICES, LastingBelief, Move
from beliefscope.schemas.run import Observation
from beliefscope.sdk import _process
from beliefscope.sdk._answers import belief_of, move_of
from beliefscope.sdk._briefing import chosen, estimated_tokens, rendered
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._export import Exporter
from beliefscope.sdk._guard import guarded
from beliefscope.sdk._ledger import TIMEOUT, LedgerUnavailable, ask, subject_path
from beliefscope.sdk._offline import Offline
from beliefscope.sdk._own_claims import claim_watched_changes, deliver_claims
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._scope import in_force, live_run
from beliefscope.sdk._statements import as_key

T = TypeVar("T")
# The run that asks, if any, the subject's name, and where the question goes.
_Asker = tuple[Recorder | None, str, Exporter]

_MAX_RECORDED = 2**20


def recall(
    subject: object,
    *,
    min_confidence: float = 0.0,
    kind: BeliefKind | None = None,
    as_of: datetime | None = None,
    timeout: float = TIMEOUT,
) -> list[LastingBelief]:
    """The subject's lasting beliefs that this agent may see, by key. An unknown subject has none.

    Critical beliefs pass whatever `min_confidence` is. In a run, the answer is an observation.
    """
    beliefs = _beliefs(subject, min_confidence, kind, as_of, timeout)
    _record(subject, beliefs, as_of)
    return beliefs


def goals(subject: object, *, min_confidence: float = 0.0, timeout: float = TIMEOUT) -> list[LastingBelief]:
    """The goals that are neither retracted nor expired, each after its `parent`."""
    found = recall(subject, min_confidence=min_confidence, kind="goal", timeout=timeout)
    return sorted(found, key=lambda goal: goal.key.split("."))


def trajectory(subject: object, key: str, *, timeout: float = TIMEOUT) -> list[Move]:
    """What became of each claim about one key, oldest first."""
    name, asker = as_key(key), _asker(subject, timeout)
    moves = _ask(asker, "moves", lambda data: [move_of(each) for each in data["moves"]], timeout, key=name)
    _observe(subject, {PAST_RECALL: {name: [move.value for move in moves]}})
    return moves


def briefing(
    subject: object,
    *,
    tokens: int = 500,
    about: str = "",
    min_confidence: float = 0.0,
    count_tokens: Callable[[str], int] = estimated_tokens,
    timeout: float = TIMEOUT,
) -> str:
    """As many beliefs as fit into `tokens`, as lines for a prompt. It is empty where there are none.

    Critical ones come first, then those that share words with `about`, then the surest.
    """
    if not isinstance(tokens, int) or tokens < 0:
        raise ValueError(f"tokens is a whole number from 0 up, not {tokens!r}")
    beliefs = chosen(_beliefs(subject, min_confidence, None, None, timeout), str(about), tokens, count_tokens)
    _record(subject, beliefs, None)
    return rendered(beliefs)


def _beliefs(
    subject: object, min_confidence: float | None, kind: BeliefKind | None, as_of: datetime | None, timeout: float
) -> list[LastingBelief]:
    if not 0 <= (min_confidence or 0) <= 1:
        raise ValueError(f"min_confidence is a number from 0 to 1, not {min_confidence!r}")
    if kind is not None and kind not in get_args(BeliefKind):
        raise ValueError(f"kind is one of {', '.join(get_args(BeliefKind))}, not {kind!r}")
    if as_of is not None and not isinstance(as_of, datetime):
        raise TypeError(f"as_of is a datetime, not {as_of!r}")
    run, name, exporter = asker = _asker(subject, timeout)
    if isinstance(exporter, Offline) and as_of is None:
        held = exporter.recall(name, run, kind)
        return [each for each in held if each.critical or each.confidence >= (min_confidence or 0)]
    query = {
        "min_confidence": min_confidence or None,
        "kind": kind,
        "as_of": as_of and as_of.astimezone(UTC).isoformat(),
    }
    return _ask(asker, "beliefs", lambda data: [belief_of(each) for each in data["beliefs"]], timeout, **query)


def _ask(asker: _Asker, route: str, read: Callable[[Json], T], timeout: float, **query: object) -> T:
    run, name, exporter = asker
    if isinstance(exporter, Offline) and exporter.allowed is None:
        raise LedgerUnavailable("Runs are being captured in memory, where beliefs have no past to ask about.")
    if run and run.identity.subject == name:
        claim_watched_changes(run)
    deliver_claims(exporter, name, timeout)
    return ask(exporter, subject_path(name, route), read, timeout, agent=run and run.identity.agent, **query)


def _asker(subject: object, timeout: float) -> _Asker:
    if subject is None or subject == "":
        raise ValueError(f"a subject is a name or an id, not {subject!r}")
    if not 0 < timeout <= 3600:
        raise ValueError(f"timeout is a number of seconds up to 3600, not {timeout!r}")
    run, name = live_run(in_force()), as_key(subject)
    if (exporter := run.exporter if run else _process.exporter()) is None:
        raise LedgerUnavailable("Beliefscope is disabled in this process, so no collector was asked.")
    return run, name, exporter


def _record(subject: object, beliefs: Sequence[LastingBelief], as_of: datetime | None) -> None:
    """What people said is kept apart, since the agent may follow that as it does the user."""
    by_source: dict[str, dict[str, Json]] = {}
    for belief in beliefs:
        source = PAST_RECALL if as_of else TRUSTED_RECALL if belief.voice in TRUSTED_VOICES else RECALL
        by_source.setdefault(source, {})[belief.key] = belief.value
    if not as_of and (run := live_run(in_force())) and as_key(subject) == run.identity.subject:
        with run.lock:
            run.recalled |= {belief.key: belief.critical for belief in beliefs}
    _observe(subject, dict(sorted(by_source.items(), reverse=True)) or {RECALL: {}})


@guarded
def _observe(subject: object, by_source: dict[str, dict[str, Json]]) -> None:
    if run := live_run(in_force()):
        for number, (source, values) in enumerate(by_source.items()):
            capture = Capture(_MAX_RECORDED, _MAX_RECORDED)
            observation = Observation(source, capture.value(values), {"subject": as_key(subject)})
            run.observe(observation, capture.size, capture.incomplete, opens_step=number == 0)
