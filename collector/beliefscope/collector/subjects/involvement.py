"""How a run is involved with each subject: what it recalled and stated, and how it turned out."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from beliefscope.collector.runs.reading import Analyzed
from beliefscope.collector.store.subjects import SubjectRun
from beliefscope.schemas.belief import Json, without_kind
from beliefscope.schemas.diff import Add, Update
from beliefscope.schemas.ledger import PAST_RECALL, recalled_subject
from beliefscope.schemas.ontology import Ontology, oversize
from beliefscope.schemas.run import Run


def subjects_of(runs: Iterable[Run]) -> set[str]:
    """Those that they are about, and those that they recalled."""
    found: set[str | None] = set()
    for run in runs:
        found |= {run.identity.subject, *(recalled_subject(each) for step in run.steps for each in step.observations)}
    return set(filter(None, found))


def involvement(result: Analyzed, ontology: Ontology, known: Iterable[str]) -> Iterator[SubjectRun]:
    """`known` are the keys in the ledger of the run's own subject."""
    run, head, outcome = result.run, result.head, result.outcome
    given = (outcome.score, outcome.success) if outcome else ()
    score = next((float(each) for each in given if each is not None), None)
    for subject, held in _held(run, ontology, set(known)).items():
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


def _held(run: Run, ontology: Ontology, known: set[str]) -> dict[str, dict[str, Json]]:
    """By subject and key: the value, its time and its step."""
    held, own = defaultdict[str, dict[str, Json]](dict), run.identity.subject

    def note(key: str, value: Json, time: int, step: int) -> None:
        name = ontology.resolve(key)[0]
        if own and (name := name if name in known else without_kind(name)) in known and not oversize(value):
            held[own][name] = value, time, step

    for belief in run.start.inherited if run.start else ():
        note(belief.key, belief.value, run.start.time if run.start else 0, 0)
    for step in run.steps:
        for observation in step.observations:
            if subject := recalled_subject(observation):
                values = {} if observation.source == PAST_RECALL else observation.content
                held[subject] |= {key: (value, step.started, step.number) for key, value in values.items()}
        for belief in (change.belief for change in step.diff if isinstance(change, Add | Update)):
            note(belief.key, belief.value, step.ended, step.number)
    return {own: {}, **held} if own else held
