"""Beliefs derived from the request, the answer, and the values that the agent passes to tools."""

from collections.abc import Iterator

from beliefscope.collector.analysis.read.observations import choices_in
from beliefscope.schemas.belief import Belief, BeliefKind, Json, kind_of
from beliefscope.schemas.run import Call, Run
from beliefscope.schemas.text import unwrapped

REQUEST, ANSWER = "request", "answer"


def derived_beliefs(run: Run) -> list[tuple[int, Belief | None, Belief]]:
    """Each change, in order: its step, the belief before, and the belief after."""
    held: dict[str, Belief] = {}
    changes = []
    for step, key, value, kind in sorted(_statements(run), key=lambda statement: statement[0]):
        before = held.get(key)
        if value not in (None, "", {}) and (before is None or before.value != value):
            held[key] = Belief(key, value, kind, "derived")
            changes.append((step, before, held[key]))
    return changes


def passed(call: Call) -> dict[str, Json]:
    """A call's arguments under their derived keys."""
    if isinstance(call.arguments, dict):
        return {f"{call.tool}.{name}": value for name, value in call.arguments.items()}
    return {} if call.arguments is None else {f"{call.tool}.arguments": call.arguments}


def is_argument(key: str) -> bool:
    """Whether a derived key is that of a tool's argument."""
    return key != ANSWER and key.partition(".")[0] != REQUEST


def _statements(run: Run) -> Iterator[tuple[int, str, Json, BeliefKind]]:
    request = unwrapped(run.start.request) if run.start else None
    if isinstance(request, dict):
        yield from ((0, f"{REQUEST}.{name}", value, kind_of(name)) for name, value in request.items())
    else:
        yield 0, REQUEST, request, "goal"
    for step in run.steps:
        for call, chosen in choices_in(step):
            if call.parent_call_id is None:
                yield from ((chosen, key, value, "fact") for key, value in passed(call).items())
    yield run.step_count - 1, ANSWER, run.end.answer if run.end else None, "fact"
