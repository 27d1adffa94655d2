"""A lane for each belief of a run."""

import re
from collections import defaultdict
from collections.abc import Sequence

from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.collector.analysis.read.derived import is_argument
from beliefscope.collector.analysis.text.terms import is_sentence
from beliefscope.schemas.report import Finding
from beliefscope.schemas.standing import BeliefPoint
from beliefscope.schemas.text import as_text, preview
from beliefscope.schemas.views import Lane, Mark

_MAX_QUOTE = 600
_POINTS_A_CALL = 16
# As an argument is quoted: `start line: 1840`.
_NAMED_VALUE = re.compile(r"[a-z0-9 ]{1,60}: ")


def lanes_of(changes: Sequence[BeliefChange], findings: Sequence[Finding] = ()) -> list[Lane]:
    lanes: dict[tuple[str, str], Lane] = {}
    carrying = _carrying_beliefs(changes) | {each.belief for each in findings}
    for change in changes:
        belief, point = change.belief, change.point
        if (lane := lanes.get((belief.origin, belief.key))) is None:
            is_passed = point is not None or (change.is_derived and is_argument(belief.key))
            lane = Lane(belief.key, belief.kind, belief.origin, [], is_passed and belief.key not in carrying)
            lanes[belief.origin, belief.key] = lane
        standing, tier = (point.standing, point.tier) if point else (None, None)
        lane.marks.append(Mark(change.step, change.op, _outline(change), belief.confidence, standing, tier))
    return [*lanes.values(), *_of_deeds([each for each in findings if (each.origin, each.belief) not in lanes])]


def said_of(findings: Sequence[Finding], points: Sequence[BeliefPoint]) -> dict[str, str]:
    """Return, by a finding's id, the words of the agent's that it is about."""
    placed, said = defaultdict[tuple[str, int], list[BeliefPoint]](list), dict[str, str]()
    for point in points:
        placed[point.belief, point.step] += [point] * (point.place != "request")
    for finding in findings:
        if finding.judge and finding.tier == "judge":
            said[finding.id] = preview(finding.judge.quote, _MAX_QUOTE)
        elif finding.origin == "derived" and (there := placed.get((finding.belief, finding.step))):
            point = max(there, key=lambda each: (each.value == finding.after, each.standing == "contradicted"))
            said[finding.id] = preview(point.quote, _MAX_QUOTE)
    return said


def _of_deeds(findings: Sequence[Finding]) -> list[Lane]:
    """Return a lane for each finding that is about what the agent did, such as a call that it kept making."""
    lanes: dict[str, Lane] = {}
    for each in sorted(findings, key=lambda each: each.step):
        if each.origin == "derived":
            lane = lanes.setdefault(each.belief, Lane(each.belief, "fact", "derived", []))
            lane.marks.append(Mark(each.step, "update" if lane.marks else "add", each.kind))
    return list(lanes.values())


def _carrying_beliefs(changes: Sequence[BeliefChange]) -> set[str]:
    """Return the keys of what the agent asserted, and those of the arguments in which it did so."""
    keys, passed = set[str](), defaultdict[int, list[str]](list)
    for point in (each.point for each in changes if each.point and not _is_passed_on(each.point)):
        keys.add(point.belief)
        passed[point.step] += [as_text(point.value)] * (point.place == "call")
    for change in changes:
        if change.is_derived and not change.point and (values := passed.get(change.step)):
            argument = as_text(change.belief.value)
            keys |= {change.belief.key} if any(each in argument for each in values[:_POINTS_A_CALL]) else set()
    return keys


def _is_passed_on(point: BeliefPoint) -> bool:
    """Whether it is only a value that was given to the agent and that it gave to a tool, such as an id."""
    if point.tier == "judge":
        return False
    is_prose = is_sentence(point.quote) and not _NAMED_VALUE.match(point.quote)
    return point.place == "call" and point.standing in ("observed", "told") and not is_prose


def _outline(change: BeliefChange) -> str:
    if edit := change.edit:
        added, removed = ([preview(item.value) for item in items[:3]] for items in (edit.added, edit.removed))
        return preview(", ".join([f"+ {each}" for each in added] + [f"- {each}" for each in removed]))
    return preview(change.belief.value)
