"""One belief through a run, with the evidence for each of its values."""

from collections.abc import Sequence

from beliefscope.collector.drift.attribution import blame, origins, origins_of_value
from beliefscope.collector.drift.evidence import NAMED
from beliefscope.collector.drift.observations import heard_in, steps_of
from beliefscope.collector.drift.paraphrase import in_other_words
from beliefscope.collector.drift.spelling import is_distinctive, is_sentence, name_gist, terms_of
from beliefscope.collector.drift.story import Story
from beliefscope.collector.metrics.changes import BeliefChange
from beliefscope.collector.runs.views.steps import change_view
from beliefscope.schemas.report import Cause
from beliefscope.schemas.run import Run
from beliefscope.schemas.views import HistoryEntry


def history_entries(story: Story, run: Run, changes: Sequence[BeliefChange]) -> list[HistoryEntry]:
    # The story has its own copy of a run in which the model stated beliefs.
    run = next(each for each in story.runs if each.identity == run.identity)
    wanted = {change.step for change in changes}
    heard = {
        step.number: list(dict.fromkeys(each.source for each in heard_in(run, step)))
        for step in steps_of(run)
        if step.number in wanted
    }
    return [
        HistoryEntry(change.step, change_view(change), _evidence(story, run, change), heard.get(change.step, []))
        for change in changes
    ]


def _evidence(story: Story, run: Run, change: BeliefChange) -> Cause | None:
    if change.after is None or change.belief.origin == "extracted":  # which has its quote
        return None
    key = change.belief.key
    value, name = terms_of(change.gained), name_gist(key)
    if not change.is_derived:
        if (shift := story.shift_of(run, change.step, key)) is None:
            return None
        return blame(origins(story, shift, value, name) if change.edit else origins_of_value(story, shift), shift).cause
    end = story.position_of(run, change.step) + 1
    found = story.evidence.sightings(value, name, end)
    if not is_distinctive(value):  # a 3 or an "open" is anywhere, so the latest that is named is the likeliest
        found.sort(key=lambda each: (each.fit < NAMED, -each.entry.at))
    if not found and is_sentence(change.gained):
        found = list(in_other_words(story, change.gained, end))
    return blame(found).cause
