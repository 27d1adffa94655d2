"""A step's observations as numbered texts. Quotes index into these, and the dashboard shows them."""

from collections.abc import Iterator
from dataclasses import dataclass

from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import Call, Run, Step
from beliefscope.schemas.text import as_text, unwrapped


@dataclass(frozen=True, slots=True)
class Heard:
    source: str
    value: Json
    call: Call | None = None
    arguments: Json = None

    @property
    def text(self) -> str:
        parts = [] if self.value is None else [as_text(self.value)]
        if self.call and (failure := self.call.failure):
            parts.append(f"{failure.type}: {failure.message}")
        return "\n".join(parts)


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
    first_result = min((call.ended for call in step.calls), default=0)
    for call in step.calls:
        yield call, step.number if call.started > first_result else max(step.number - 1, 0)
