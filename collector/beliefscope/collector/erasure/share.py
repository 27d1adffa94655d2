"""Which part of a subject's footprint can be handed to it: not what holds another subject's data too."""

from collections.abc import Collection
from dataclasses import dataclass

from beliefscope.collector.erasure.footprint import Footprint, named
from beliefscope.collector.store import Head, RunKey, Store, SubjectKey
from beliefscope.collector.store.erasures import Mark
from beliefscope.collector.store.rows import origin_of


@dataclass(frozen=True, slots=True)
class Share:
    """`withheld` has the reason for each run that holds data of the subject, but that an export leaves out.

    `others` are all the runs nearby that aren't handed over, and those `near_others` are judged together with one.
    """

    heads: list[Head]
    traces: set[str]
    withheld: dict[str, str]
    withheld_traces: set[str]
    others: set[str]
    near_others: set[str]


def share_of(store: Store, key: SubjectKey) -> Share:
    project, relations, footprint = key.project, store.relations, Footprint(store, key.project)
    marks = footprint.around([Mark(project, "subject", key.subject)])
    nearby = store.heads([RunKey(project, run) for run in named(marks, "run") | named(marks, "neighbour")])
    heads = {head.run_id: head for head in sorted(nearby, key=lambda head: (head.started_at, head.run_id))}
    recalling = {run for run, subject in relations.recalls(project, heads) if subject != key.subject}
    reasons = _reasons(heads, key.subject, recalling)
    erasable = named(marks, "run")
    runs = (erasable & heads.keys()) - reasons.keys()
    # These stay, but may hold parts of the subject's.
    touched = named(marks, "tied") | {run for run, head in heads.items() if not head.subject}
    reasons = dict.fromkeys(touched & heads.keys() - erasable, "it has no subject, and may serve others too") | reasons
    others = heads.keys() - runs
    found = named(marks, "trace")
    shared = _traces_of(store, project, others)
    shared |= {trace for trace, run in relations.runs_in(project, found) if run not in runs}
    shared |= {each.trace_id for each in relations.labels_in(project, found) if each.subject not in ("", key.subject)}
    mixed = {heads[run].context for run in others}
    shared |= footprint.nobodys_traces(mixed) - _traces_of(store, project, runs)
    return Share(
        [head for run, head in heads.items() if run in runs],
        found - shared,
        {run: reason for run, reason in reasons.items() if run in erasable | touched},
        {each.trace_id for each in relations.labels_in(project, found & shared)},
        others,
        {run for run, head in heads.items() if head.context in mixed},
    )


def _reasons(heads: dict[str, Head], subject: str, recalling: set[str]) -> dict[str, str]:
    reasons = dict.fromkeys(recalling, "it recalled another subject")
    reasons |= {run: "it is about another subject" for run, head in heads.items() if head.subject not in ("", subject)}
    for run in list(reasons):
        while (run := heads[run].parent_run_id) in heads and run not in reasons:
            reasons[run] = "it handed over to a run that holds another subject's data"
    contexts = {heads[run].context for run in reasons}
    for run, head in heads.items():
        if not head.subject and (head.context in contexts or head.parent_run_id in reasons):
            reasons.setdefault(run, "it has no subject, and shares evidence with another subject's run")
    return reasons


def _traces_of(store: Store, project: str, runs: Collection[str]) -> set[str]:
    origins = set(filter(None, map(origin_of, runs)))
    return store.relations.traces_of(project, runs) | origins | store.relations.threaded_with(project, origins)
