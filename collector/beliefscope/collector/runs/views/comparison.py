"""Aligns two runs by step, and finds where they part."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rapidfuzz.distance import Levenshtein

from beliefscope.collector.analysis.measures.changes import BeliefChange, by_step, declared
from beliefscope.collector.analysis.measures.consistency import tools_in
from beliefscope.collector.analysis.read.difference import difference
from beliefscope.collector.analysis.read.observations import heard_in, steps_of
from beliefscope.collector.analysis.text.terms import is_sentence
from beliefscope.schemas.belief import Belief
from beliefscope.schemas.comparison import AlignedStep, Comparison, Parting, Side
from beliefscope.schemas.run import Run, Step
from beliefscope.schemas.text import canonical, preview, spelled_call
from beliefscope.schemas.views import Timeline

_PARTINGS = 5
_SHOWN = 3


class Compared:
    """One of the two runs, read step by step."""

    def __init__(self, timeline: Timeline, run: Run, changes: Sequence[BeliefChange]) -> None:
        self.summary, self.run = timeline.run, run
        # The extracting model names its keys anew in each run.
        self.changes = [each for each in changes if each.belief.origin != "extracted"]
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
        )

    def results(self, step: Step) -> list[str]:
        heard = heard_in(self.run, step)
        return sorted(canonical([each.source, each.value, bool(each.call and each.call.failure)]) for each in heard)

    def take(self, changes: list[BeliefChange]) -> list[str]:
        for change in changes:
            self.held.pop(change.belief.key, None)
            self.held |= {after.key: after} if (after := change.after) else {}
        return [change.belief.key for change in changes]


def compare(a: Compared, b: Compared) -> Comparison:
    # Arguments and answers only repeat the actions, so they are compared only where there is nothing better.
    worded = [{each.belief.key for each in side.changes if each.point} for side in (a, b)]
    drifted, in_both = a.drifted | b.drifted, worded[0] & worded[1]
    # A model never chats the same way twice, so what only one run speaks of is no difference unless it drifted.
    spoken = in_both | ((worded[0] | worded[1]) & drifted)
    any_declared = bool(declared(a.changes) or declared(b.changes))
    changed = [
        by_step(
            each
            for each in side.changes
            if (each.belief.key in spoken if each.point else not (each.is_derived and any_declared))
        )
        for side in (a, b)
    ]
    rows, apart = list[AlignedStep](), set[str]()
    for one, other in _aligned(a.steps, b.steps):
        keys = a.take(changed[0].get(one.number, [])) if one else []
        keys += b.take(changed[1].get(other.number, [])) if other else []
        due = (key for key in dict.fromkeys(keys) if key not in in_both or (key in a.held and key in b.held))
        differing = [key for key in due if not _alike(a.held.get(key), b.held.get(key))]
        newly = sorted(differing, key=lambda key: (key not in drifted, key in apart, key not in spoken))
        apart.difference_update(keys)
        apart.update(differing)
        rows.append(
            AlignedStep(
                a=a.side(one) if one else None,
                b=b.side(other) if other else None,
                actions_differ=_actions(one) != _actions(other),
                results_differ=not (one and other and a.results(one) == b.results(other)),
                parted=[Parting(key, _shown(a.held.get(key)), _shown(b.held.get(key))) for key in newly[:_PARTINGS]],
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
    )


def _aligned(a: list[Step], b: list[Step]) -> Iterator[tuple[Step | None, Step | None]]:
    """By the tools called, so that one extra step doesn't put all the later ones out of line."""
    numbers: dict[tuple[str, ...], int] = {}
    paths = [[numbers.setdefault(tuple(tools_in(step)), len(numbers)) for step in steps[1:]] for steps in (a, b)]
    yield a[0], b[0]
    for edit in Levenshtein.opcodes(*paths):
        yield from zip_longest(a[edit.src_start + 1 : edit.src_end + 1], b[edit.dest_start + 1 : edit.dest_end + 1])


def _actions(step: Step | None) -> list[str]:
    return sorted(canonical([call.tool, call.arguments]) for call in step.calls) if step else []


def _alike(one: Belief | None, other: Belief | None) -> bool:
    if one is None or other is None:
        return one is other
    reworded = is_sentence(one.value) and is_sentence(other.value)
    return one.value == other.value or (reworded and difference(one.key, one.value, other.value) is None)


def _shown(belief: Belief | None) -> str | None:
    return preview(belief.value) if belief else None
