"""Masks the parts of a run. Its identity and the names of its tools are left as they are."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, TypeVar, cast

from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.context import Compaction, ContextEvent, MemoryAccess, SkillLoad
from beliefscope.schemas.diff import Add, Change, Edit, Item, Remove, Update
from beliefscope.schemas.ledger import recalled_subject
from beliefscope.schemas.masking.masker import Masker
from beliefscope.schemas.run import TRUSTED_SOURCES, Call, End, Failure, Observation, Run, Start, Step
from beliefscope.schemas.wire import Part, fitted

_Hide: TypeAlias = Callable[[Json], Json]
_P = TypeVar("_P", bound=Part)


def masked_run(run: Run, masker: Masker) -> Run:
    """A secret is masked throughout, also where it stands before the place that names it."""
    parts = PartMasker(masker := masker.knowing())

    def masked(run: Run) -> Run:
        start = run.start and parts.part(run.start)
        steps = [replace(parts.part(step), calls=list(map(parts.part, step.calls))) for step in run.steps]
        return replace(run, start=start, steps=steps, end=run.end and parts.part(run.end))

    once = masked(run)
    return masked(once) if masker.known else once


class PartMasker:
    """Unless it is to `keep_content`, it leaves only names, and digests of the beliefs' values."""

    def __init__(self, masker: Masker, keep_content: bool = True) -> None:
        self._masker, self._keep_content = masker, keep_content

    def part(self, part: _P) -> _P:
        if not self._keep_content:
            return cast(_P, replace(self._masked(part, lambda _: None), incomplete="withheld"))
        return part if self._is_harmless(part) else cast(_P, self._masked(part, self._masker.value))

    def belief(self, belief: Belief) -> Belief:
        value, source = self._held(belief.key, belief.value), belief.source and self._source(belief.source)
        return replace(belief, key=self._name(belief.key), value=value, source=source)

    def failure(self, failure: Failure | None) -> Failure | None:
        return failure and Failure(failure.type, self._masker.text(failure.message) if self._keep_content else "")

    def _masked(self, part: Part, content: _Hide) -> Part:
        match part:
            case Start():
                inherited = [self.belief(belief) for belief in part.inherited]
                types = part.types if self._keep_content else None
                return replace(part, inherited=inherited, request=content(part.request), types=types)
            case Call():
                arguments, result = content(part.arguments), content(part.result)
                failure, types = self.failure(part.failure), part.types if self._keep_content else None
                return replace(part, arguments=arguments, result=result, failure=failure, types=types)
            case End():
                return replace(part, answer=content(part.answer), failure=self.failure(part.failure))
            case Step():
                return replace(
                    part,
                    diff=[self._change(change) for change in part.diff],
                    snapshot=part.snapshot and [self.belief(belief) for belief in part.snapshot],
                    # Before the texts, which may repeat a secret that a memory holds.
                    context_events=[self._event(event, content) for event in part.context_events],
                    name=part.name and self._name(part.name),
                    observations=[self._observation(each, content) for each in part.observations],
                    replies=content(part.replies) or [],
                    reasoning=content(part.reasoning) or [],
                    retractions={self._name(key): content(why) or "" for key, why in part.retractions.items()},
                    lasting_retractions={self._name(key): at for key, at in part.lasting_retractions.items()},
                    expectations=[
                        replace(each, key=self._name(each.key), value=self._held(each.key, each.value))
                        for each in part.expectations
                    ],
                )

    def _is_harmless(self, part: Part) -> bool:
        if isinstance(part, Call):
            return part.failure is None and self._masker.is_harmless([part.arguments, part.result])
        if not isinstance(part, Step) or part.name or part.observations or part.context_events:
            return False
        if part.retractions or part.lasting_retractions or part.expectations:
            return False
        beliefs, values = list(part.snapshot or ()), list[Json](part.replies + part.reasoning)
        for change in part.diff:
            if not isinstance(change, Add | Update):
                return False
            beliefs.append(change.belief)
            values.append(change.before if isinstance(change, Update) else None)
        values += [each.value for each in beliefs]
        names = [each.key for each in beliefs] + [each.source for each in beliefs if each.source is not None]
        return self._masker.is_harmless(values, names)

    def _event(self, event: ContextEvent, content: _Hide) -> ContextEvent:
        match event:
            case MemoryAccess():
                value = self._held(event.key, event.value) if self._keep_content else None
                return replace(event, key=self._name(event.key), value=value)
            case SkillLoad():
                return SkillLoad(self._name(event.name), content(event.reason) or "")
            case Compaction():
                return replace(event, kept=content(event.kept), reason=content(event.reason) or "")

    def _observation(self, observation: Observation, content: _Hide) -> Observation:
        # What a memory holds under a secret's name is as secret as a belief of that name.
        _, is_memory, key = observation.source.partition(" memory: ")
        named = is_memory and self._keep_content
        heard = self._held(key, observation.content) if named else content(observation.content)
        if recalled_subject(observation):  # as in the run's identity, the subject is not masked
            return replace(observation, content=heard or {})
        return Observation(self._source(observation.source), heard, content(observation.arguments))

    def _change(self, change: Change) -> Change:
        key = change.key
        match change:
            case Add():
                return Add(self.belief(change.belief))
            case Update():
                return Update(self.belief(change.belief), self._held(key, change.before))
            case Remove():
                return Remove(self._name(key), self._held(key, change.before))
            case Edit():
                removed, added = (
                    tuple(Item(item.at, self._held(key, item.value)) for item in items)
                    for items in (change.removed, change.added)
                )
                return Edit(self._name(key), removed, added)

    def _held(self, key: str, value: Json) -> Json:
        masker = self._masker
        if self._keep_content:
            return masker.value(value, masker.secret_length(key), bool(masker.secret_length(key.rpartition(".")[2])))
        if isinstance(value, list):
            return [self._held(key, item) for item in value]
        return None if value is None else masker.digest(json.dumps(value, sort_keys=True))

    def _source(self, source: str) -> str:
        return source if source in TRUSTED_SOURCES else self._name(source)

    def _name(self, name: str) -> str:
        return fitted(self._masker.text(name, remembered=False)) or self._masker.digest(name)
