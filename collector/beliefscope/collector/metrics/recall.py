"""Key fact recall: the share of the expected facts that the agent still holds, at each step."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isclose

from beliefscope.collector.drift.difference import difference, masked_apart
from beliefscope.collector.drift.spelling import holds_phrase, is_scalar, is_sentence, terms_of
from beliefscope.collector.metrics.changes import BeliefChange, by_step, declared
from beliefscope.schemas.belief import Json
from beliefscope.schemas.measures import Recall
from beliefscope.schemas.run import Run

_MAX_KEY_PARTS = 32


@dataclass(slots=True)
class _Fact:
    """`values` are those of the beliefs that its name covers. `right` is None while it doesn't count yet."""

    truth: Json = None
    expected_at: int | None = None
    values: dict[str, Json] = field(default_factory=dict)
    right: bool | None = None


def key_fact_recall(run: Run, changes: Sequence[BeliefChange]) -> Recall | None:
    facts = {each.key: _Fact() for step in run.steps for each in step.expectations}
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
            fact.truth = fact.truth if each.value is None else each.value
            touched.add(each.key)
        for name in touched:
            fact = facts[name]
            if fact.expected_at is not None and (fact.values or fact.right is not None):
                right = _is_right(name, fact)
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


def agrees(key: str, value: Json, truth: Json) -> bool:
    """Whether two values say the same, however each is spelled."""
    if isinstance(value, list) and isinstance(truth, list):
        return sorted(map(_spelled, value)) == sorted(map(_spelled, truth))
    if isinstance(value, float) and type(truth) in (int, float) and abs(truth) < 1e300:
        return isclose(value, truth, rel_tol=1e-6)
    if is_sentence(value) and is_scalar(truth) and holds_phrase(terms_of(value), terms_of(truth)):
        return True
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
            if change.after is None or change.after.value is None:
                facts[name].values.pop(key, None)
            else:
                facts[name].values[key] = change.after.value
    return touched


def _is_right(name: str, fact: _Fact) -> bool:
    return bool(fact.values) and (fact.truth is None or _matches(name, fact.truth, fact.values))


def _matches(name: str, truth: Json, values: dict[str, Json]) -> bool:
    named = [(key, value) for key, value in values.items() if f".{key}".endswith(f".{name}")]
    if not named and isinstance(truth, dict):  # a watched dict is held as one belief for each of its fields
        return all(each is None or _matches(f"{name}.{part}", each, values) for part, each in truth.items())
    return any(agrees(key, value, truth) for key, value in named)


def _shares(steps: int, counted: dict[int, int], held: dict[int, int]) -> Iterator[float | None]:
    total = right = 0
    for number in range(steps):
        total, right = total + counted.get(number, 0), right + held.get(number, 0)
        yield round(right / total, 4) if total else None


def _spelled(item: Json) -> tuple[str, ...]:
    return terms_of(json.dumps(item, sort_keys=True) if isinstance(item, dict) else item)
