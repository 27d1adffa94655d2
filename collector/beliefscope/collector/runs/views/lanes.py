"""A lane for each belief of a run."""

from collections import defaultdict
from collections.abc import Sequence

from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.collector.analysis.read.derived import is_argument
from beliefscope.schemas.report import Finding
from beliefscope.schemas.standing import BeliefPoint
from beliefscope.schemas.text import as_text, preview
from beliefscope.schemas.views import Lane, Mark

_MAX_QUOTE = 600
_POINTS_A_CALL = 16


def lanes_of(changes: Sequence[BeliefChange], findings: Sequence[Finding] = ()) -> list[Lane]:
    lanes: dict[tuple[str, str], Lane] = {}
    carrying = _carrying_beliefs(changes) | {each.belief for each in findings}
    for change in changes:
        belief, standing = change.belief, change.point.standing if change.point else None
        if (lane := lanes.get((belief.origin, belief.key))) is None:
            plain = change.is_derived and is_argument(belief.key) and belief.key not in carrying
            lane = lanes[belief.origin, belief.key] = Lane(belief.key, belief.kind, belief.origin, [], plain)
        lane.marks.append(Mark(change.step, change.op, _outline(change), belief.confidence, standing))
    return list(lanes.values())


def said_of(findings: Sequence[Finding], points: Sequence[BeliefPoint]) -> dict[str, str]:
    """Return, by a finding's id, the words of the agent's that it is about."""
    placed, said = defaultdict[tuple[str, int], list[BeliefPoint]](list), dict[str, str]()
    for point in points:
        placed[point.belief, point.step] += [point] * (point.place != "request")
    for finding in findings:
        if finding.origin == "derived" and (there := placed.get((finding.belief, finding.step))):
            point = max(there, key=lambda each: (each.value == finding.after, each.standing == "contradicted"))
            said[finding.id] = preview(point.quote, _MAX_QUOTE)
    return said


def _carrying_beliefs(changes: Sequence[BeliefChange]) -> set[str]:
    """Return the keys that were read from words, and those of the arguments in which such words stand."""
    keys, quoted = set[str](), defaultdict[int, list[str]](list)
    for point in (each.point for each in changes if each.point):
        keys.add(point.belief)
        quoted[point.step] += [point.quote] * (point.place == "call" and point.quote != "")
    for change in changes:
        if change.is_derived and not change.point and (quotes := quoted.get(change.step)):
            passed = as_text(change.belief.value)
            keys |= {change.belief.key} if any(each in passed for each in quotes[:_POINTS_A_CALL]) else set()
    return keys


def _outline(change: BeliefChange) -> str:
    if edit := change.edit:
        added, removed = ([preview(item.value) for item in items[:3]] for items in (edit.added, edit.removed))
        return preview(", ".join([f"+ {each}" for each in added] + [f"- {each}" for each in removed]))
    return preview(change.belief.value)
