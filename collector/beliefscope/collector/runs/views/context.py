"""What a run's context was made of, and the beliefs that each compaction lost."""

from collections.abc import Iterator, Sequence

from beliefscope.collector.analysis.measures.changes import BeliefChange, by_step
from beliefscope.collector.analysis.read.derived import ANSWER
from beliefscope.collector.analysis.read.english.names import counts, walks
from beliefscope.collector.analysis.read.observations import heard_in, steps_of
from beliefscope.collector.analysis.text.terms import gist, is_blank, shape, terms_of
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.context import Compaction, MemoryAccess, SkillLoad
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import preview
from beliefscope.schemas.views import CompactionView, ContextView, LostBelief, MemoryView, SizeChange, SkillView


def context_view(run: Run, changes: Sequence[BeliefChange]) -> ContextView:
    view, changed = ContextView(), by_step(each for each in changes if each.belief.origin != "extracted")
    held: dict[tuple[str, str], Belief] = {}
    # All that has been in the context since it was last compacted.
    shown: list[Json] = [[belief.value for belief in run.start.inherited]] if run.start else []
    for step in steps_of(run):
        number, made = step.number, changed.get(step.number, [])
        if step.context and not (view.sizes and view.sizes[-1].size == step.context):
            view.sizes.append(SizeChange(number, step.context))
        shown += [[heard.value, heard.call and heard.call.arguments] for heard in heard_in(run, step)] + step.replies
        for change in made:
            held.pop((change.belief.origin, change.belief.key), None)
            # A summary does well to leave out a guess or a mistake.
            if (after := change.after) and not (change.point and change.point.standing in ("assumed", "contradicted")):
                held[after.origin, after.key] = after
        for event in step.context_events:
            match event:
                case MemoryAccess():
                    value = None if event.value is None else preview(event.value, 200)
                    view.memory.append(MemoryView(number, event.op, event.tier, event.key, value))
                case SkillLoad():
                    view.skills.append(SkillView(number, event.name, preview(event.reason, 500)))
                case Compaction():
                    lost, made, known = list(_dropped(made)), [], event.kept is not None
                    if known:
                        lost += _unmentioned(list(held.values()), shown, event.kept)
                        shown = [event.kept]
                    reason = preview(event.reason, 500)
                    view.compactions.append(CompactionView(number, event.before, event.after, reason, known, lost))
    return view


def _dropped(changes: list[BeliefChange]) -> Iterator[LostBelief]:
    for change in changes:
        before, key = change.before, change.belief.key
        if before is None or change.reason is not None or change.healed or change.is_derived:
            continue
        if change.edit and change.edit.removed:
            yield LostBelief(key, before.origin, preview([item.value for item in change.edit.removed]), "dropped")
        elif not is_blank(before.value) and (change.after is None or is_blank(change.after.value)):
            yield LostBelief(key, before.origin, preview(before.value), "dropped")


def _unmentioned(held: list[Belief], before: list[Json], after: Json) -> Iterator[LostBelief]:
    had, has = gist(terms_of(before)), gist(terms_of(after))
    for belief in sorted(held, key=lambda each: each.origin == "derived"):
        if belief.key == ANSWER or isinstance(belief.value, bool) or counts(belief.key) or walks(belief.key):
            continue
        told = gist(terms_of(belief.value))
        if _mentions(had, told) and not _mentions(has, told):
            yield LostBelief(belief.key, belief.origin, preview(belief.value), "unmentioned")


def _mentions(text: frozenset[str], value: frozenset[str]) -> bool:
    """A summary may reword a belief, but must keep its figures and identifiers."""
    specific = {term for term in value if shape(term) != "word"}
    return bool(value) and specific <= text and len(value & text) * 2 >= len(value)
