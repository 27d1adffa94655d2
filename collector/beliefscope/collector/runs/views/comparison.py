"""Aligns two runs by step, and finds where they part. Only equal things are alike, since meaning can't be told."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

from rapidfuzz.distance import Levenshtein, Prefix

from beliefscope.collector.analysis.measures.changes import BeliefChange, by_step, declared
from beliefscope.collector.analysis.measures.consistency import tools_in
from beliefscope.collector.analysis.read.derived import is_argument
from beliefscope.collector.analysis.read.observations import heard_in, steps_of
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.comparison import AlignedStep, Comparison, Parting, Side
from beliefscope.schemas.run import Run, Step
from beliefscope.schemas.text import canonical, preview, spelled, spelled_call
from beliefscope.schemas.views import Timeline

_PARTINGS = 5
_SHOWN = 3


class Compared:
    """One of the two runs, read step by step."""

    def __init__(self, timeline: Timeline, run: Run, changes: Sequence[BeliefChange]) -> None:
        self.summary, self.run = timeline.run, run
        self.changes = [each for each in changes if not _is_named_by_model(each)]
        self.left_out = {each.belief.key for each in changes} - {each.belief.key for each in self.changes}
        self.is_whole = bool(run.end) and not (run.incomplete or run.gaps or run.dropped)
        self.drifted = {each.belief for each in timeline.report.findings}
        self.steps = steps_of(run)
        self.held: dict[str, Belief] = {}

    def side(self, step: Step) -> Side:
        calls = (spelled_call(each.tool, each.arguments) for each in step.calls[:_SHOWN])
        action = "; ".join(calls) + " …" * (len(step.calls) > _SHOWN)
        heard = heard_in(self.run, step)
        result = "; ".join(preview(each.value if each.value is not None else each.text, 160) for each in heard[:_SHOWN])
        return Side(
            step.number,
            action or ("request" if step.number == 0 else heard[0].source if heard else step.name or ""),
            result,
            preview("; ".join(preview(each, 160) for each in self.answers(step)[-_SHOWN:]), 320),
        )

    def results(self, step: Step) -> list[Json]:
        """In the order of what was asked, so that two answers which changed places differ."""
        heard = sorted(heard_in(self.run, step), key=lambda each: _exact([each.source, each.arguments]))
        return [[each.source, each.value, each.call and each.call.failure and each.text] for each in heard]

    def answers(self, step: Step | None) -> list[Json]:
        """What the agent said and, in its last step, how it ended."""
        said: list[Json] = list(step.replies) if step else []
        if (end := self.run.end) and step is self.steps[-1]:
            said += [end.answer] if end.answer is not None and end.answer not in said[-1:] else []
            said += [f"raised {end.failure.type}: {end.failure.message}"] if end.failure else []
            said += [end.status] if end.status != "ok" and not end.failure else []
        return said

    def take(self, changes: list[BeliefChange]) -> list[str]:
        for change in changes:
            self.held.pop(change.belief.key, None)
            self.held |= {after.key: after} if (after := change.after) else {}
        return [change.belief.key for change in changes]


def compare(a: Compared, b: Compared) -> Comparison:
    worded = [{each.belief.key for each in side.changes if each.point} for side in (a, b)]
    drifted, in_both = a.drifted | b.drifted, worded[0] & worded[1]
    # A model never chats the same way twice, so what only one run speaks of is no difference unless it drifted.
    spoken = in_both | ((worded[0] | worded[1]) & drifted)
    own = {each.belief.key for each in declared([*a.changes, *b.changes])}

    def counts(change: BeliefChange) -> bool:
        """Arguments only repeat the actions, so they are compared only where there is nothing better."""
        if change.point:
            return change.belief.key in spoken
        return not (change.is_derived and own and (is_argument(change.belief.key) or change.belief.key in own))

    changed = [by_step(filter(counts, side.changes)) for side in (a, b)]
    rows, apart, compared = list[AlignedStep](), set[str](), set[str]()
    for one, other in _aligned(a.steps, b.steps):
        keys = a.take(changed[0].get(one.number, [])) if one else []
        keys += b.take(changed[1].get(other.number, [])) if other else []
        compared.update(keys)
        due = (key for key in dict.fromkeys(keys) if key not in in_both or (key in a.held and key in b.held))
        differing = [key for key in due if _content(a.held.get(key)) != _content(b.held.get(key))]
        newly = sorted(differing, key=lambda key: (key not in drifted, key in apart, key not in spoken))
        apart.difference_update(keys)
        apart.update(differing)
        rows.append(
            AlignedStep(
                a=a.side(one) if one else None,
                b=b.side(other) if other else None,
                actions_differ=_actions_differ(one, other),
                answers_differ=_exact(a.answers(one)) != _exact(b.answers(other)),
                results_differ=not (one and other and _exact(a.results(one)) == _exact(b.results(other))),
                parted=[_parting(key, a.held.get(key), b.held.get(key)) for key in newly[:_PARTINGS]],
                apart=len(apart),
            )
        )
    return Comparison(
        a.summary,
        b.summary,
        rows,
        results_part_at=next((at for at, row in enumerate(rows) if row.results_differ), None),
        beliefs_part_at=next((at for at, row in enumerate(rows) if row.apart), None),
        actions_part_at=next((at for at, row in enumerate(rows) if row.actions_differ), None),
        answers_part_at=next((at for at, row in enumerate(rows) if row.answers_differ), None),
        beliefs_compared=len(compared),
        beliefs_left_out=len((worded[0] | worded[1]) - spoken) + len(a.left_out | b.left_out),
        whole=a.is_whole and b.is_whole,
    )


def _is_named_by_model(change: BeliefChange) -> bool:
    """A model names its keys anew in each run, and may have read only one of the two."""
    return change.belief.origin == "extracted" or bool(change.point and change.point.tier == "judge")


def _aligned(a: list[Step], b: list[Step]) -> Iterator[tuple[Step | None, Step | None]]:
    """By the tools called, so that one extra step doesn't put all the later ones out of line."""
    numbers: dict[tuple[str, ...], int] = {}
    paths = [[numbers.setdefault(tuple(tools_in(step)), len(numbers)) for step in steps[1:]] for steps in (a, b)]
    yield a[0], b[0]
    for edit in Levenshtein.opcodes(*paths):
        yield from zip_longest(a[edit.src_start + 1 : edit.src_end + 1], b[edit.dest_start + 1 : edit.dest_end + 1])


def _actions_differ(*steps: Step | None) -> bool:
    """The order counts unless calls overlapped, since parallel ones start and end in any order."""
    both = [sorted(step.calls, key=lambda call: call.started) if step else [] for step in steps]
    one, other = ([_exact([call.tool, call.arguments]) for call in calls] for calls in both)
    if any(later.started <= earlier.ended for calls in both for earlier, later in pairwise(calls)):
        return sorted(one) != sorted(other)
    return one != other


def _exact(value: Json) -> str:
    """30 is 30.0, but true is not 1."""
    return canonical(json.loads(canonical(value), parse_float=_number))


def _number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _content(belief: Belief | None) -> str | None:
    return _exact([belief.value, belief.confidence]) if belief else None


def _parting(key: str, one: Belief | None, other: Belief | None) -> Parting:
    """The two sides never read alike."""
    a, b = (preview(each.value) if each else None for each in (one, other))
    if one and other and a == b:
        a, b = (json.dumps(each.value, ensure_ascii=False, sort_keys=True) for each in (one, other))
        if a == b:
            a, b = (f"{spelled(each.value)} at confidence {each.confidence}" for each in (one, other))
        else:
            start = max(Prefix.similarity(a, b) - 20, 0)
            a, b = ("…" * bool(start) + each[start : start + 80] for each in (a, b))
    return Parting(key, a, b)
