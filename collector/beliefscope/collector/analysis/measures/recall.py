"""Key fact recall: the share of the expected facts that the agent still holds, at each step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isclose

from beliefscope.collector.analysis.measures.changes import BeliefChange, by_step, declared
from beliefscope.collector.analysis.read.difference import difference, masked_apart
from beliefscope.collector.analysis.text.terms import gist, holds_phrase, is_scalar, is_sentence, terms_of
from beliefscope.schemas.belief import Json
from beliefscope.schemas.measures import Recall
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import canonical

_MAX_KEY_PARTS = 32


@dataclass(slots=True)
class _Fact:
    """`values` are those of the beliefs that its name covers. `right` is None while it doesn't count yet."""

    name: str
    expected_at: int | None = None
    right: bool | None = None
    values: dict[str, Json] = field(default_factory=dict)
    # A watched dict is held as one belief for each field, so a truth is kept whole and by field.
    _truths: dict[str, Json] = field(default_factory=dict)
    _agreeing: dict[str, set[str]] = field(default_factory=dict)

    @property
    def is_held(self) -> bool:
        fields = len(self._truths) - 1
        return bool(self.values) and (fields < 0 or self.name in self._agreeing or len(self._agreeing) == fields > 0)

    def expect(self, truth: Json) -> None:
        if truth is not None and truth != self._truths.get(self.name):
            self._truths, self._agreeing = {self.name: truth, **dict(_fields(self.name, truth))}, {}
            for key, value in list(self.values.items()):
                self.hold(key, value)

    def hold(self, key: str, value: Json) -> None:
        self.values.pop(key, None)
        self.values |= {} if value is None else {key: value}
        parts = key.split(".", _MAX_KEY_PARTS)
        for name in {".".join(parts[start:]) for start in range(len(parts))} & self._truths.keys():
            keys = self._agreeing.pop(name, set()) - {key}
            if keys := keys | ({key} if value is not None and _agrees(key, value, self._truths[name]) else set()):
                self._agreeing[name] = keys


def key_fact_recall(run: Run, changes: Sequence[BeliefChange]) -> Recall | None:
    facts = {each.key: _Fact(each.key) for step in run.steps for each in step.expectations}
    if not facts:
        return None
    steps, changed = {step.number: step for step in run.steps}, by_step(declared(changes))
    # For each step, by how much the facts that count and those that are held go up.
    counted, held = defaultdict[int, int](int), defaultdict[int, int](int)
    for number in sorted(steps.keys() | changed.keys()):
        touched = _hold(facts, changed.get(number, []))
        for each in steps[number].expectations if number in steps else ():
            fact = facts[each.key]
            fact.expected_at = number if fact.expected_at is None else fact.expected_at
            fact.expect(each.value)
            touched.add(each.key)
        for name in touched:
            fact = facts[name]
            if fact.expected_at is not None and (fact.values or fact.right is not None):
                right = fact.is_held
                counted[number] += fact.right is None
                held[number] += right - bool(fact.right)
                fact.right = right
    # One that is still to be learned isn't lost. It is, if the run ends without it.
    for fact in facts.values() if run.end else ():
        if fact.right is None:
            counted[fact.expected_at or 0] += 1
            fact.right = False
    shares = list(_shares(run.step_count, counted, held))
    known = [share for share in shares if share is not None]
    lost = [name for name, fact in facts.items() if fact.right is False]
    return Recall(round(sum(known) / len(known), 4), known[-1], lost, shares) if known else None


def _agrees(key: str, value: Json, truth: Json) -> bool:
    """Whether two values say the same, however each is spelled."""
    if isinstance(value, list) and isinstance(truth, list):
        return sorted(map(_spelled, value)) == sorted(map(_spelled, truth))
    if isinstance(value, float) and type(truth) in (int, float) and abs(truth) < 1e300:
        return isclose(value, truth, rel_tol=1e-6)
    if is_sentence(value) and is_scalar(truth) and holds_phrase(terms_of(value), terms_of(truth)):
        return True
    if isinstance(value, dict) and isinstance(truth, dict):
        return all(_agrees(f"{key}.{name}", value.get(name), each) for name, each in truth.items() if each is not None)
    # The engine gives unrelated prose the benefit of the doubt, as a rewording.
    if is_sentence(value) and is_sentence(truth) and any(map(str.isalpha, _gist(truth) - _gist(value))):
        return False
    change = difference(key, truth, value)
    return change is None or masked_apart(change)


def _hold(facts: dict[str, _Fact], changes: list[BeliefChange]) -> set[str]:
    touched = set()
    for change in changes:
        key = change.belief.key
        parts = key.split(".", _MAX_KEY_PARTS)
        names = {".".join(parts[start:end]) for start in range(len(parts)) for end in range(start + 1, len(parts) + 1)}
        for name in names & facts.keys():
            touched.add(name)
            facts[name].hold(key, change.after.value if change.after else None)
    return touched


def _fields(name: str, truth: Json) -> Iterator[tuple[str, Json]]:
    for part, value in truth.items() if isinstance(truth, dict) else ():
        if isinstance(value, dict):
            yield from _fields(f"{name}.{part}", value)
        elif value is not None:
            yield f"{name}.{part}", value


def _shares(steps: int, counted: dict[int, int], held: dict[int, int]) -> Iterator[float | None]:
    total = right = 0
    for number in range(steps):
        total, right = total + counted.get(number, 0), right + held.get(number, 0)
        yield round(right / total, 4) if total else None


def _gist(sentence: str) -> frozenset[str]:
    return gist(terms_of(sentence))


def _spelled(item: Json) -> tuple[str, ...]:
    return terms_of(canonical(item) if isinstance(item, dict) else item)
