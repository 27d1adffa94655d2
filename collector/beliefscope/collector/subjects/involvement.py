"""How a run is involved with each subject: what it recalled and stated, and how it turned out."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

from beliefscope.collector.runs.analyzed import Analyzed
from beliefscope.collector.store.subjects import SubjectRun
from beliefscope.collector.subjects.spelling import lineage
from beliefscope.collector.subjects.state import State
from beliefscope.schemas.belief import Json, without_kind
from beliefscope.schemas.diff import Add, Update
from beliefscope.schemas.ledger import PAST_RECALL, recalled_subject
from beliefscope.schemas.ontology import oversize, same_value
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run

# In the place of a key, for the run's last recall.
RECALLED: Final = ""


class Held(NamedTuple):
    """A value that a run had, or None where it retracted one. It `is_kept` if the run did more than recall it."""

    value: Json
    time: int
    step: int
    is_kept: bool = False


def subjects_of(runs: Iterable[Run]) -> set[str]:
    """Those that they are about, and those that they recalled."""
    found: set[str | None] = set()
    for run in runs:
        found |= {run.identity.subject, *(recalled_subject(each) for step in run.steps for each in step.observations)}
    return set(filter(None, found))


def involvement(result: Analyzed, state: State | None) -> Iterator[SubjectRun]:
    """`state` is that of the run's own subject."""
    run, head, outcome = result.run, result.head, result.outcome
    given = (outcome.score, outcome.success) if outcome else ()
    score = next((float(each) for each in given if each is not None), None)
    for subject, held in _held(result, state).items():
        yield SubjectRun(
            project=head.project,
            subject=subject,
            run_id=head.run_id,
            is_own=subject == run.identity.subject,
            agent=head.agent,
            context=head.context,
            is_turn=run.identity.parent_run_id is None,
            started_at=head.started_at,
            ended_at=max([head.started_at, *(each.ended for each in (*run.steps[-1:], run.end) if each)]),
            score=score,
            drifted=bool(result.report.drifted),
            held=json.dumps(held, ensure_ascii=False),
        )


def _held(result: Analyzed, state: State | None) -> dict[str, dict[str, Held]]:
    """By subject and key."""
    run, held = result.run, defaultdict[str, dict[str, Held]](dict)
    own, known = run.identity.subject or "", state.tracks if state else {}
    found = defaultdict[int, list[Finding]](list)
    for finding in result.report.findings:
        found[finding.step] += [finding] * (finding.kind in ("diverged", "expired"))

    under = defaultdict[str, list[str]](list)
    for key in known if any(step.retractions or step.lasting_retractions for step in run.steps) else ():
        for name in lineage(key):
            under[name].append(key)

    def named(key: str) -> str:
        name = state.ontology.resolve(key)[0] if state else key
        return name if name in known else without_kind(name)

    def note(key: str, value: Json, time: int, step: int) -> None:
        if (name := named(key)) in known and not oversize(value):
            held[own][name] = Held(value, time, step, is_kept=True)

    for belief in run.start.inherited if run.start else ():
        note(belief.key, belief.value, run.start.time if run.start else 0, 0)
    for step in run.steps:
        for observation in step.observations:
            if subject := recalled_subject(observation):
                values = {} if observation.source == PAST_RECALL else {**observation.content, RECALLED: None}
                held[subject] |= {key: Held(value, step.started, step.number) for key, value in values.items()}
        for name in {name for key in step.retractions | step.lasting_retractions for name in (key, named(key))}:
            for key in under[name]:
                note(key, None, step.ended, step.number)
        for belief in (change.belief for change in step.diff if isinstance(change, Add | Update)):
            note(belief.key, belief.value, step.ended, step.number)
        # It may have kept the value out of sight, as in a cache.
        for finding in found[step.number]:
            for key, value in _outdated(state, named(finding.belief), finding.after, run.identity.agent):
                note(key, value, step.ended, step.number)
    return {own: {}, **held} if own else held


def _outdated(state: State | None, name: str, used: Json, agent: str) -> Iterator[tuple[str, Json]]:
    """The key and the former value that a finding is about, if there is one. `name` may be a field of an object."""
    if state is None:
        return
    key, _, field = (name, "", None) if name in state.tracks else name.rpartition(".")
    for move in reversed(state.moves(key, agent)):
        had = move.before.get(field) if field and isinstance(move.before, dict) else move.before
        if had is not None and same_value(had, used):
            yield key, move.before
            return
