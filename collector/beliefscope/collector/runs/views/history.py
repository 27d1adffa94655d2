"""One belief through a run, with the evidence for each of its values."""

from collections.abc import Callable, Sequence

from beliefscope.collector.analysis.blame.attribution import blame, origins, origins_of_value
from beliefscope.collector.analysis.ledger.evidence import NAMED
from beliefscope.collector.analysis.ledger.ledger import Ledger
from beliefscope.collector.analysis.ledger.paraphrase import in_other_words
from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.collector.analysis.read.observations import heard_in, steps_of
from beliefscope.collector.analysis.text.terms import is_distinctive, is_sentence, name_gist, terms_of
from beliefscope.collector.runs.views.steps import change_view
from beliefscope.schemas.report import Cause
from beliefscope.schemas.run import Run
from beliefscope.schemas.views import HistoryEntry


def history_entries(ledger: Callable[[], Ledger], run: Run, changes: Sequence[BeliefChange]) -> list[HistoryEntry]:
    """What was read from words comes with its evidence, so the ledger is asked for only if there is more."""
    wanted = {change.step for change in changes}
    heard = {
        step.number: list(dict.fromkeys(each.source for each in heard_in(run, step)))
        for step in steps_of(run)
        if step.number in wanted
    }
    return [
        HistoryEntry(
            change.step,
            change_view(change),
            change.point.evidence if change.point else _evidence(ledger(), run, change),
            heard.get(change.step, []),
        )
        for change in changes
    ]


def _evidence(ledger: Ledger, run: Run, change: BeliefChange) -> Cause | None:
    if change.after is None or change.belief.origin == "extracted":  # which has its quote
        return None
    # The ledger has its own copy of a run in which the model stated beliefs.
    run = next(each for each in ledger.runs if each.identity == run.identity)
    key = change.belief.key
    value, name = terms_of(change.gained), name_gist(key)
    if not change.is_derived:
        if (shift := ledger.shift_of(run, change.step, key)) is None:
            return None
        return blame(
            origins(ledger, shift, value, name) if change.edit else origins_of_value(ledger, shift), shift
        ).cause
    end = ledger.position_of(run, change.step) + 1
    found = ledger.evidence.sightings(value, name, end)
    if not is_distinctive(value):  # a 3 or an "open" is anywhere, so the latest that is named is the likeliest
        found.sort(key=lambda each: (each.fit < NAMED, -each.entry.at))
    if not found and is_sentence(change.gained):
        found = list(in_other_words(ledger, change.gained, end))
    return blame(found).cause
