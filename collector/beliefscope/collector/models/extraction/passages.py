"""A step's text: what the model is shown, and all that it may quote."""

import hashlib
import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from beliefscope.collector.analysis.read.observations import heard_in, steps_of
from beliefscope.schemas.belief import Json
from beliefscope.schemas.cutting import fair_share, shared, without_binary
from beliefscope.schemas.run import TRUSTED_SOURCES, Run, Step
from beliefscope.schemas.text import preview

MAX_CHARACTERS = 6000

_MAX_PASSAGES = 30

Voice = Literal["agent", "user", "system", "tool"]


class Passage(NamedTuple):
    """`source` is the voice or, for a tool, its name."""

    voice: Voice
    source: str
    text: str


class StepText(NamedTuple):
    number: int
    passages: list[Passage]
    digest: str
    is_cut: bool


def step_texts(run: Run) -> Iterator[StepText]:
    """Of the steps that have any and won't change. Until a run ends, that is not its last, nor any after a gap."""
    settled = run.step_count if run.end else min([*run.gaps, run.step_count - 1])
    for step in steps_of(run):
        if step.number < settled and (whole := [each for each in _passages(run, step) if each.text.strip()]):
            shown = _fitted(whole)
            yield StepText(
                step.number, shown, hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:32], shown != whole
            )


def _passages(run: Run, step: Step) -> Iterator[Passage]:
    for heard in heard_in(run, step):
        if heard.call is None and heard.source in TRUSTED_SOURCES:
            yield Passage("user" if heard.source == "user" else "system", heard.source, _text(heard.value))
            continue
        if heard.call and heard.call.arguments:
            yield Passage("agent", "agent", f"{heard.source}({_text(heard.call.arguments)})")
        yield Passage(
            "tool", preview(heard.source), heard.text if heard.call and heard.call.failure else _text(heard.value)
        )
    said = step.reasoning + step.replies
    if run.end and step.number == run.step_count - 1 and (answer := _text(run.end.answer)) not in said:
        said.append(answer)
    yield from (Passage("agent", "agent", each) for each in said)


def _text(value: Json) -> str:
    value = without_binary(value)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _fitted(passages: list[Passage]) -> list[Passage]:
    """The long ones share what the short ones leave, so that a long result can't crowd out the agent's words."""
    if len(passages) > _MAX_PASSAGES:
        passages = passages[: _MAX_PASSAGES // 2] + passages[-_MAX_PASSAGES // 2 :]
    share = fair_share([len(each.text) for each in passages], MAX_CHARACTERS)
    return [each if len(each.text) <= share else each._replace(text=shared(each.text, share)) for each in passages]
