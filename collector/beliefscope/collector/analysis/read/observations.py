"""A step's observations as numbered texts. Quotes index into these, and the dashboard shows them."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from beliefscope.schemas.belief import Json
from beliefscope.schemas.cutting import without_binary
from beliefscope.schemas.run import Call, Run, Step
from beliefscope.schemas.text import as_text, unwrapped

_ONE_A_LINE = json.JSONEncoder(ensure_ascii=False, separators=(",\n  ", ": "), check_circular=False).encode
_SCALARS = frozenset({str, int, float, bool, type(None)})


class Heard(NamedTuple):
    source: str
    value: Json
    call: Call | None = None
    arguments: Json = None

    @property
    def text(self) -> str:
        parts = [] if self.value is None else [_as_text(self.value)]
        if self.call and (failure := self.call.failure):
            parts.append(f"{failure.type}: {failure.message}")
        text: str = without_binary("\n".join(parts))  # which would crowd out what readers look for
        return text


def _as_text(value: Json) -> str:
    """Indenting keeps Python from its quick encoder, and a flat object or list needs none."""
    if type(value) in (dict, list) and value:
        items = value.values() if isinstance(value, dict) else value
        if _SCALARS.issuperset(map(type, items)):
            text = _ONE_A_LINE(value)
            return f"{text[0]}\n  {text[1:-1]}\n{text[-1]}"
    return as_text(value)


def heard_in(run: Run, step: Step) -> list[Heard]:
    request = [Heard("user", unwrapped(run.start.request))] if step.number == 0 and run.start else []
    others = [Heard(each.source, each.content, None, each.arguments) for each in step.observations]
    return request + others + [Heard(call.tool, call.result, call, call.arguments) for call in step.calls]


def steps_of(run: Run) -> list[Step]:
    """The steps that have arrived, with step 0 even while its span hasn't."""
    if run.steps and run.steps[0].number == 0:
        return run.steps
    began = run.start.time if run.start else run.end.started if run.end else run.steps[0].started
    return [Step(0, began, began, closed=False), *run.steps]


def choices_in(step: Step) -> Iterator[tuple[Call, int]]:
    """Each call with the step in which it was chosen: the one before, unless it came after a result of this one."""
    first_result = min([call.ended for call in step.calls]) if step.calls else 0
    for call in step.calls:
        yield call, step.number if call.started > first_result else max(step.number - 1, 0)
