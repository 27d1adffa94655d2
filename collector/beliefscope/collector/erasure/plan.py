"""Says beforehand what an erasure will delete, and what it will edit."""

from collections.abc import Iterable

from beliefscope.collector.erasure.editing import Editing
from beliefscope.collector.erasure.footprint import Footprint, named
from beliefscope.collector.pipeline import Results, Staging
from beliefscope.collector.store import Head, RunKey, Store, SubjectKey
from beliefscope.collector.store.erasures import Mark
from beliefscope.schemas.erasure import ErasurePlan, TouchedRun


def plan_of(store: Store, results: Results, staging: Staging, key: SubjectKey) -> ErasurePlan:
    project = key.project
    marks = Footprint(store, project).around([Mark(project, "subject", key.subject)])
    editing = Editing(store, results, staging, project, marks)
    every = editing.survey()
    traces = named(marks | editing.marks(every), "trace")
    return ErasurePlan(
        deleted_runs=_listed(store.heads([RunKey(project, run) for run in named(marks, "run")])),
        ledger_entries=len(staging.current(key).latest),
        traces=len({label.trace_id for label in store.relations.labels_in(project, traces)}),
        edited_runs=_listed(head for edits in every for head in edits.edited_runs),
        edited_claims=sum(len(edits.edited_claims) for edits in every),
        quarantined=sum(edits.quarantined for edits in every if edits.lost),
    )


def _listed(heads: Iterable[Head]) -> list[TouchedRun]:
    ordered = sorted(heads, key=lambda head: (head.started_at, head.run_id))
    return [TouchedRun(head.run_id, head.agent, head.subject or None) for head in ordered]
