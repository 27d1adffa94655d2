"""Edits an erased subject out of spans that arrive afterwards, before they are stored."""

import json
import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from beliefscope.collector.erasure.parts import Gone, subjects_phrases
from beliefscope.collector.erasure.phrases import Scrubber, texts_in
from beliefscope.collector.erasure.spans import Received, edited, frozen_row, runs_in
from beliefscope.collector.erasure.verdicts import Editor
from beliefscope.collector.pipeline import Examiner
from beliefscope.collector.runs.windows import Context, context_of, says_imported
from beliefscope.collector.store import RunKey, SpanRow, Store
from beliefscope.collector.store.erasures import Kind, Mark
from beliefscope.collector.store.relations import RECALL_MARKER
from beliefscope.schemas import attributes as attr
from beliefscope.schemas.conventions.attributes import Attributes, field_of, objects_in
from beliefscope.schemas.ledger import RECALL_SOURCES
from beliefscope.schemas.run import Frozen, Run

# When the project's thing of that kind and name was erased, or 0.
Bar = Callable[[str, Kind, str], int]

_NAME = re.compile(r"\w(?:[\w@.+-]*\w)?")

_logger = logging.getLogger("beliefscope")


def is_imported(row: SpanRow) -> bool:
    return bool(row.run_id) and says_imported(row.attributes)


class LateEdits:
    def __init__(self, store: Store, examiner: Examiner) -> None:
        self._store, self._examiner = store, examiner

    def edited(self, rows: list[SpanRow], bar: Bar) -> tuple[list[SpanRow], dict[Mark, int]]:
        """The rows to store, and the runs that the eraser is to look at again, each with the time of its erasure."""
        stored, touched, by_context = list[SpanRow](), dict[Mark, int](), defaultdict[Context, list[SpanRow]](list)
        for row in rows:
            (by_context[context_of(row)] if row.run_id and not is_imported(row) else stored).append(row)
        for context, own in by_context.items():
            stored += self._in_context(context, own, bar, touched)
        return stored, touched

    def _in_context(self, context: Context, rows: list[SpanRow], bar: Bar, touched: dict[Mark, int]) -> list[SpanRow]:
        project, ties = context[0], [(row, *tie) for row in rows for tie in _ties(row, bar)]
        known = {row.run_id: at for row in rows if (at := bar(project, "neighbour", row.run_id))}
        # Their earlier turns are gone, so they would seem to have made things up.
        bereft = {row.run_id: at for row in rows if row.started_at < (at := bar(project, "context", context[1]))}
        if not (ties or known or bereft):
            return rows
        scrubber = Scrubber(*context, self._store.erased_phrases.of(project, [context[1]])[context[1]])
        gone = Gone(*({name for _, kind, name, _ in ties if kind == of} for of in ("subject", "run")))
        if ties or bereft.keys() - known.keys():
            rows = [*rows, *self._frozen(context, rows, scrubber, gone, bar)]
        for row, _, _, at in ties:
            touched[Mark(project, "tied", row.run_id)] = touched[Mark(project, "neighbour", row.run_id)] = at
        for row in rows:
            at = known.get(row.run_id) or bereft.get(row.run_id) or max((tie[3] for tie in ties), default=0)
            # The end of a run has the time of its start, so the eraser hears of that however long it took.
            if row.started_at < at and row.role != "outcome":
                kinds: tuple[Kind, ...] = ("neighbour", "tied") if bar(project, "tied", row.run_id) else ("neighbour",)
                touched |= {Mark(project, kind, row.run_id): at for kind in kinds}
        return [edited(row, scrubber, gone) if ties or row.run_id in known else row for row in rows]

    def _frozen(
        self, context: Context, rows: list[SpanRow], scrubber: Scrubber, gone: Gone, bar: Bar
    ) -> Iterator[SpanRow]:
        """Adds the subject's phrases to the scrubber, and judges the runs while these rows still have them."""
        project, now = context[0], time.time_ns()
        together = self._store.edits.spans({RunKey(project, row.run_id) for row in rows}) + [(row, now) for row in rows]
        runs, by_run = runs_in(together), defaultdict[str, list[Received]](list)
        for each in together:
            by_run[each[0].run_id].append(each)
        judged = [RunKey(project, run_id) for run_id in by_run] if self._store.judgements.setups() else []
        judgements = self._store.judgements.of_runs(judged)
        for run in runs:
            run.judgements = judgements.get(RunKey(project, run.identity.run_id), [])
        if gone.subjects or gone.runs:
            names = {name for name in _names_in(runs) if bar(project, "subject", name)}
            scrubber.add(subjects_phrases(runs, [], replace(gone, subjects={*gone.subjects, *names})))
            self._store.erased_phrases.add(project, {context[1]: scrubber.digests})
        editor, whole = Editor(scrubber, gone, gone.places_in(runs)), not rows[0].conversation
        try:
            reports = self._examiner.examine(runs, whole, wait=0).reports
            found = [editor.frozen(run, report, runs).findings for run, report in zip(runs, reports, strict=True)]
        except Exception:  # which mustn't cost every sender in this commit its spans
            _logger.exception("Run %r could not be judged before it was edited.", rows[0].run_id)
            found = [() for _ in runs]
        for run, findings in zip(runs, found, strict=True):
            # No step is final, since it was judged without its past.
            yield frozen_row(run, replace(run.frozen or Frozen(), findings=findings), by_run[run.identity.run_id])


def _ties(row: SpanRow, bar: Bar) -> Iterator[tuple[Kind, str, int]]:
    """The erased subjects that it recalls and the erased run that it hands over to, with when each was erased."""
    if row.role == "step" and RECALL_MARKER in row.attributes:
        for seen in objects_in(Attributes(json.loads(row.attributes)).items(attr.OBSERVATIONS)):
            subject = str(field_of(seen, "arguments", "subject") or "")
            if seen.get("source") in RECALL_SOURCES and row.started_at < (at := bar(row.project, "subject", subject)):
                yield "subject", subject, at
    if row.role == "call" and f'"{attr.CHILD_RUN_ID}":' in row.attributes:
        child = str(json.loads(row.attributes).get(attr.CHILD_RUN_ID))
        if at := bar(row.project, "run", child):
            yield "run", child, at


def _names_in(runs: Sequence[Run]) -> set[str]:
    """What may be a subject's name. Only its digest is known, and a hand-over's span doesn't say whose the run was."""
    calls = [[call.arguments, call.result] for run in runs for step in run.steps for call in step.calls]
    texts = list(texts_in([calls, [run.start.request for run in runs if run.start]]))
    return {name for text in texts for name in (text, *_NAME.findall(text))}
