"""Beliefs derived from the request, from what the agent says, and from the values that it passes to tools."""

import re
from collections.abc import Iterator

from beliefscope.collector.analysis.read.observations import choices_in
from beliefscope.schemas.belief import Belief, BeliefKind, Json, kind_of
from beliefscope.schemas.run import Call, Run
from beliefscope.schemas.text import unwrapped

REQUEST, PLAN, SAID, ANSWER = "request", "stated plan", "statement", "answer"

_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|\n\s*\n")
_INTENT = re.compile(r"\b(?:I(?:['\u2019]ll| will| need to| should| must| am going to)|let me|let['\u2019]s)\b", re.I)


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


def _statements(run: Run) -> Iterator[tuple[int, str, Json, BeliefKind]]:
    request = unwrapped(run.start.request) if run.start else None
    if isinstance(request, dict):
        yield from ((0, f"{REQUEST}.{name}", value, kind_of(name)) for name, value in request.items())
    else:
        yield 0, REQUEST, request, "goal"
    answer = run.end.answer if run.end else None
    for step in run.steps:
        if said := [each for reply in step.replies if reply != answer for each in _SENTENCE_END.split(reply.strip())]:
            yield step.number, PLAN, " ".join(each for each in said if _INTENT.search(each)), "plan"
            yield step.number, SAID, " ".join(each for each in said if not _INTENT.search(each)), "fact"
        for call, chosen in choices_in(step):
            if call.parent_call_id is None:
                yield from ((chosen, key, value, "fact") for key, value in passed(call).items())
    yield run.step_count - 1, ANSWER, answer, "fact"
