"""The parts of a run as spans. docs/wire-format.md describes the format."""

import hashlib
import json
import re
import zlib
from dataclasses import dataclass
from typing import Final, TypeAlias

from beliefscope.schemas import attributes as attr
from beliefscope.schemas.belief import Json
from beliefscope.schemas.records import to_data
from beliefscope.schemas.run import Call, End, Failure, Identity, Outcome, Start, Step

FORMAT_VERSION: Final = 1
MAX_NAME_LENGTH: Final = 512
MAX_STEPS: Final = 100_000
MAX_DEPTH: Final = 64
MAX_REQUEST_BYTES: Final = 32 * 2**20
# What the SDK keeps to. Sizes are in characters.
MAX_VALUE_SIZE: Final = 256 * 2**10
# Less than MAX_DEPTH, which leaves room for the envelope around a value.
MAX_VALUE_DEPTH: Final = 48
MAX_WATCHED_BELIEFS: Final = 10_000
MAX_WATCHED_SIZE: Final = 2 * 2**20
MAX_WATCHED_IN_RUN: Final = 50_000
MAX_STATED_BELIEFS: Final = 20_000
MAX_EXPECTATIONS: Final = 20_000
MAX_STEP_TEXT: Final = 4 * 2**20

Part: TypeAlias = Start | Step | Call | End
Attributes: TypeAlias = dict[str, str | int | float | bool]

# A masked value is a keyed digest. Its first group names the key, and only digests under one key compare.
MASKED: Final = re.compile(r"\[masked:([0-9a-f]{4})[0-9a-f]{12}\]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class SpanContent:
    """A span, less its place in a trace."""

    name: str
    started: int
    ended: int
    attributes: Attributes
    error: str | None = None


def span_of(identity: Identity, part: Part) -> SpanContent:
    """The span that carries one part of a run."""
    failure: Failure | None = None
    match part:
        case Start():
            name, times, own = "beliefscope.start", (part.time, part.time), _start(part)
        case Step():
            name, times, own = "beliefscope.step", (part.started, part.ended), _step(part)
        case Call():
            operation = "beliefscope.handover" if part.child_run_id else "execute_tool"
            name, times, own = f"{operation} {part.tool}", (part.started, part.ended), _call(part)
            failure = part.failure
        case End():
            name, times, own = f"invoke_agent {identity.agent}", (part.started, part.ended), _end(part)
            failure = part.failure
    error_type = failure.type if failure else None
    own[attr.INCOMPLETE], own[attr.ERROR_TYPE] = part.incomplete, error_type
    return SpanContent(
        encodable(name), *times, _attributes(identity, own), encodable(failure.message) if failure else None
    )


def outcome_span(identity: Identity, outcome: Outcome, time: int) -> SpanContent:
    """The span that carries an outcome which was known only after the run."""
    own = {attr.ROLE: "outcome", attr.OUTCOME_SUCCESS: outcome.success, attr.OUTCOME_SCORE: outcome.score}
    return SpanContent("beliefscope.outcome", time, time, _attributes(identity, own))


def encodable(text: str) -> str:
    """The text with any lone surrogate, which UTF-8 can't hold, replaced."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def fitted(name: str) -> str:
    """A name within the length limit. Long names that differ stay different."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    return f"{name[: MAX_NAME_LENGTH - 9]}…{zlib.crc32(encodable(name).encode()):08x}"


def digest_of(text: str) -> str:
    return hashlib.sha256(encodable(text).encode()).hexdigest()[:16]


def _attributes(identity: Identity, own: dict[str, Json]) -> Attributes:
    every = (_identity(identity) | own).items()
    return {
        key: encodable(value) if isinstance(value, str) and not value.isascii() else value
        for key, value in every
        if value is not None
    }


def _identity(identity: Identity) -> dict[str, Json]:
    return {
        attr.FORMAT: FORMAT_VERSION,
        attr.RUN_ID: identity.run_id,
        attr.PROJECT: identity.project,
        attr.AGENT_NAME: identity.agent,
        attr.AGENT_VERSION: identity.version,
        attr.SUBJECT: identity.subject,
        attr.CONVERSATION: identity.conversation,
        attr.PARENT_RUN_ID: identity.parent_run_id,
        attr.ROOT_RUN_ID: identity.root_run_id,
        attr.IMPORTED: identity.imported or None,
    }


def _start(start: Start) -> dict[str, Json]:
    return {
        attr.ROLE: "start",
        attr.REQUEST: _dumps(start.request),
        attr.INHERITED: _dumps(start.inherited or None),
        attr.CAPTURE_SWITCH: start.capture_switch,
        attr.PYTHON_TYPES: _dumps(start.types),
    }


def _step(step: Step) -> dict[str, Json]:
    return {
        attr.ROLE: "step",
        attr.STEP: step.number,
        attr.STEP_NAME: step.name,
        attr.CALL_COUNT: step.call_count,
        attr.OBSERVATIONS: _dumps(step.observations or None),
        attr.REPLIES: _dumps(step.replies or None),
        attr.REASONING: _dumps(step.reasoning or None),
        attr.HISTORY_CUT: step.history_cut or None,
        attr.DIFF: _dumps(step.diff),
        attr.SNAPSHOT: _dumps(step.snapshot),
        attr.RETRACTIONS: _dumps(step.retractions or None),
        attr.LASTING_RETRACTIONS: _dumps(step.lasting_retractions or None),
        attr.EXPECTATIONS: _dumps(step.expectations or None),
        attr.CONTEXT: _dumps(step.context),
        attr.CONTEXT_EVENTS: _dumps(step.context_events or None),
    }


def _call(call: Call) -> dict[str, Json]:
    return {
        attr.ROLE: "call",
        attr.OPERATION: None if call.child_run_id else "execute_tool",
        attr.STEP: call.step,
        attr.TOOL_NAME: call.tool,
        attr.CALL_ID: call.id,
        attr.CALL_ARGUMENTS: _dumps(call.arguments),
        attr.CALL_RESULT: _dumps(call.result),
        attr.CALL_ANSWERED: None if call.answered else False,
        attr.CALL_WRITES: call.writes,
        attr.CALL_STREAMED: call.streamed or None,
        attr.CALL_DECORATED: call.decorated or None,
        attr.PYTHON_TYPES: _dumps(call.types),
        attr.PARENT_CALL_ID: call.parent_call_id,
        attr.CHILD_RUN_ID: call.child_run_id,
    }


def _end(end: End) -> dict[str, Json]:
    return {
        attr.ROLE: "end",
        attr.OPERATION: "invoke_agent",
        attr.STATUS: end.status,
        attr.STEP_COUNT: end.steps,
        attr.ANSWER: _dumps(end.answer),
        attr.OUTCOME_SUCCESS: end.outcome and end.outcome.success,
        attr.OUTCOME_SCORE: end.outcome and end.outcome.score,
    }


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":"), default=to_data
)


def _dumps(value: object) -> str | None:
    return None if value is None else _ENCODER.encode(value)
