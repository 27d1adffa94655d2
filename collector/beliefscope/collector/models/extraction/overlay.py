"""Lays what was extracted over a run when it is read. Verdicts, measures, guards and alerts never see it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.collector.analysis.text.terms import terms_of
from beliefscope.collector.models.extraction.answer import Extracted
from beliefscope.collector.models.extraction.passages import step_texts
from beliefscope.collector.models.extraction.steps import beliefs_of
from beliefscope.collector.store.extractions import ExtractedStep
from beliefscope.schemas.belief import Belief
from beliefscope.schemas.diff import Change, change_between
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run
from beliefscope.schemas.views import Extraction, FailedStep, Quote

FindingsIn: TypeAlias = Callable[[Run], list[Finding]]

_MAX_LISTED = 20


@dataclass(slots=True)
class QuotedChange(BeliefChange):
    quote: Quote | None = None


@dataclass(slots=True)
class Overlay:
    changes: list[BeliefChange]
    summary: Extraction


def overlay(run: Run, rows: Mapping[int, ExtractedStep], findings_in: FindingsIn) -> Overlay:
    summary, found, models = Extraction(), list[tuple[int, Extracted]](), dict[str, None]()
    for text in step_texts(run):
        if (row := rows.get(text.number)) is None or row.text_digest != text.digest:
            summary.waiting += 1
            continue
        models[row.model] = None
        if row.failure:
            summary.failed += 1
            summary.failures += [FailedStep(text.number, row.failure)] * (summary.failed <= _MAX_LISTED)
        else:
            summary.extracted += 1
            summary.cut += text.is_cut
            summary.dropped += row.dropped
            found += [(text.number, each) for each in beliefs_of(row)]
    summary.models, summary.leads = list(models), _leads(run, found, findings_in)
    return Overlay(_changes(found), summary)


def _changes(found: list[tuple[int, Extracted]]) -> list[BeliefChange]:
    """A key keeps its first kind, and is held until it gets another value."""
    held, changes = dict[str, Belief](), list[BeliefChange]()
    for step, each in found:
        before = held.get(each.key)
        if before is None or (terms_of(before.value) or before.value) != (terms_of(each.value) or each.value):
            held[each.key] = after = Belief(each.key, each.value, before.kind if before else each.kind, "extracted")
            quote = Quote(each.quote, each.source)
            changes.append(QuotedChange(step, "update" if before else "add", after, before, quote=quote))
    return changes


def _leads(run: Run, found: list[tuple[int, Extracted]], findings_in: FindingsIn) -> list[Finding]:
    """The engine's `overturned`, over only the values that stand in the agent's own words.

    Every other kind rests on what is absent or reworded, which says more about the extracting model than the agent.
    """
    changes = _changes([(step, each) for step, each in found if _is_own_word(each)])
    if not any(change.before for change in changes):
        return []
    diffs = defaultdict[int, list[Change]](list)
    for change in changes:
        diffs[change.step] += filter(None, [change_between(change.before, change.after)])
    steps = [replace(step, diff=diffs[step.number], snapshot=None, retractions={}) for step in run.steps]
    alone = replace(run, start=run.start and replace(run.start, inherited=[]), steps=steps)
    leads = [each for each in findings_in(alone) if (each.origin, each.kind) == ("extracted", "overturned")]
    return leads[:_MAX_LISTED]


def _is_own_word(belief: Extracted) -> bool:
    value = set(terms_of(belief.value))
    is_asserted = belief.voice == "agent" and belief.kind in ("fact", "constraint")
    return is_asserted and bool(value) and value <= set(terms_of(belief.quote))
