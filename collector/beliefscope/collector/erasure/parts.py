"""Finds an erased subject's parts in the runs that stay, and tells its phrases from those that others have too."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from beliefscope.collector.erasure.phrases import (
    found_in,
    is_plain,
    is_short_number,
    phrases_of_name,
    telling_phrases,
    texts_in,
)
from beliefscope.schemas.belief import Belief, Json
from beliefscope.schemas.diff import Add, Update
from beliefscope.schemas.ledger import RECALL_SOURCES, recalled_subject
from beliefscope.schemas.report import Cause
from beliefscope.schemas.run import TRUSTED_SOURCES, Call, Observation, Run, Step

# A run, a step, and a call's id or else None for the step's recalls.
Place = tuple[str, int, str | None]


@dataclass(frozen=True, slots=True)
class Gone:
    """The subjects and the runs that are erased."""

    subjects: Collection[str]
    runs: Collection[str]

    def has(self, part: Observation | Call) -> bool:
        """Whether it is a recall of such a subject, or a hand-over to such a run."""
        return part.child_run_id in self.runs if isinstance(part, Call) else recalled_subject(part) in self.subjects

    def places_in(self, runs: Sequence[Run]) -> set[Place]:
        steps = [(run.identity.run_id, step) for run in runs for step in run.steps]
        recalls: set[Place] = {(run, step.number, None) for run, step in steps if any(map(self.has, step.observations))}
        return recalls | {(run, step.number, call.id) for run, step in steps for call in step.calls if self.has(call)}


def place_of(cause: Cause) -> Place:
    return cause.run_id, cause.step, cause.call_id or (None if cause.tool in RECALL_SOURCES else "")


def subjects_phrases(
    kept: Sequence[Run], erased: Sequence[Run], gone: Gone, values: Json = None, planted: Json = None
) -> set[str]:
    """The phrases to take out of `kept`. `erased` shared evidence with them, and `values` are from the ledger.

    `planted` are the values of their claims in quarantine, which a person has yet to see.
    """
    # What came from the subject's side, and what was passed to it, which may have been passed to others as well.
    came, passed = telling_phrases(values), set[str]()
    for run in erased:
        (passed if run.identity.parent_run_id else came).update(telling_phrases(*_told(run)))
    # The agent of a later turn or of a hand-over may know these, but not that of a run beside it.
    parents = {run.identity.parent_run_id for run in kept}
    before = [run for run in erased if not run.identity.parent_run_id or run.identity.run_id in parents]
    looked_up = telling_phrases([call.result for run in before for call in _calls(run) if not call.child_run_id])
    for run in kept:
        came |= telling_phrases([each.content for each in _observations(run) if gone.has(each)])
        for call in _calls(run):
            if gone.has(call):
                passed |= telling_phrases(call.arguments)
            if _is_about(gone, call):
                answered = telling_phrases(_brought(call))
                came |= answered - found_in(answered, call.arguments)
        if not run.identity.subject:
            passed |= telling_phrases(*_records_about(gone.subjects, _inputs(run, gone), kept))
    inherited = [each.value for run in kept if run.start for each in run.start.inherited]
    came |= telling_phrases([each.value for run in erased for each in _stated(run) if each.value in inherited])
    theirs, seen, seen_by_others, handed_on = _others_phrases(kept, gone, came | passed | looked_up)
    theirs |= _written_unaware(kept, before, gone, came | passed | looked_up)
    came |= {each for each in looked_up - seen - found_in(looked_up, planted) if not is_short_number(each)}
    came -= theirs | {each for each in came & seen if is_plain(each)}
    passed -= theirs | handed_on | {each for each in passed & seen_by_others if is_plain(each)}
    passed = {each for each in passed if not is_short_number(each)}
    return came.union(passed, *map(phrases_of_name, gone.subjects))


def phrases_only_in(erased: Sequence[Run], kept: Sequence[Run]) -> set[str]:
    """They are in no span that stays, but a finding or a reviewer may have quoted them."""
    found = telling_phrases(list(map(_content, erased)))
    return found - found_in(found, list(map(_content, kept)))


def _others_phrases(
    kept: Sequence[Run], gone: Gone, phrases: set[str]
) -> tuple[set[str], set[str], set[str], set[str]]:
    """Those that are other subjects', that any run saw, that their runs saw, and that were handed to others."""
    among = partial(found_in, phrases)
    theirs, seen, seen_by_others, handed_on = set[str](), set[str](), set[str](), set[str]()
    # A run may copy a value into its own subject's ledger, and then recall it from there.
    copied = among([each.value for run in kept for each in _stated(run) if each.lasting])
    for run in kept:
        # What a run was handed is no more its own than it was its parent's.
        # Nor is a recalled value that the request spells out, unless it is kept as the run's own subject's.
        request = among(run.start and run.start.request)
        handed = request if run.identity.parent_run_id else _spelled_out(run, gone) - copied
        subject, inputs, has_met = run.identity.subject, request - handed, False
        if subject:
            told = [each.value for each in _stated(run) if each.source in TRUSTED_SOURCES]
            theirs |= among(subject) | (among(_told(run)) - handed) | among(told)
        for part in _parts(run):
            if _is_about(gone, part):
                has_met = True
            elif isinstance(part, Observation) and (recalled := recalled_subject(part)):
                theirs |= among(recalled) | (among(part.content) - copied)
            else:
                asked, is_handover = among(part.arguments), isinstance(part, Call) and part.child_run_id
                brought = among(_brought(part)) - asked - handed
                inputs |= brought
                handed_on |= asked if is_handover else set()
                theirs |= brought if is_handover or (subject and not has_met) else set()
        seen |= inputs
        seen_by_others |= inputs if subject else set()
    return theirs, seen, seen_by_others, handed_on


def _written_unaware(kept: Sequence[Run], before: Sequence[Run], gone: Gone, phrases: set[str]) -> set[str]:
    """Those that an agent wrote in another subject's run before it could have known anything of the erased one."""

    def first_met(run: Run) -> float:
        met = (step.started for step in run.steps if any(_is_about(gone, each) for each in _parts_in(step)))
        return min(met, default=math.inf)

    turns = [run for run in kept if not run.identity.parent_run_id]
    in_conversation = min([*map(first_met, turns), *(run.start.time for run in before if run.start)], default=math.inf)
    found = set[str]()
    for run in (run for run in kept if run.identity.subject):
        parent = run.identity.parent_run_id
        until = first_met(run) if parent and parent not in gone.runs else in_conversation
        written: list[Json] = [run.end.answer] if run.end and run.end.ended < until else []
        for step in (step for step in run.steps if step.started < until):
            written += [step.replies, step.reasoning, [each.value for each in _stated_in(step)]]
            written += [call.arguments for call in step.calls]
        given = [run.start and run.start.request, *(each.content for each in _observations(run))]
        found |= found_in(phrases, written) - found_in(phrases, given)
    return found


def _is_about(gone: Gone, part: Observation | Call) -> bool:
    return gone.has(part) or (isinstance(part, Call) and _names(part.arguments, gone.subjects))


def _spelled_out(run: Run, gone: Gone) -> set[str]:
    values = [each.content for each in _observations(run) if gone.has(each)]
    whole = set(texts_in(values)) & set(texts_in(_told(run)))
    return telling_phrases(list(whole)) | {each for each in telling_phrases(values) if not is_plain(each)}


def _records_about(subjects: Collection[str], value: Json, kept: Sequence[Run]) -> Iterator[Json]:
    """The objects with a field that names one of these subjects and none that names another, as a ticket may."""
    others, waiting = {run.identity.subject for run in kept} - {None}, [value]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict):
            yield from (each[name] for name in subjects if name in each)
            if _names(each, subjects) and not _names(each, others):
                yield [field for field in each.values() if not isinstance(field, dict | list)]
        waiting += each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()


def _names(record: Json, subjects: Collection[str | None]) -> bool:
    fields = record.values() if isinstance(record, dict) else ()
    return any(isinstance(each, str) and each in subjects and not is_short_number(each) for each in fields)


def _told(run: Run) -> list[Json]:
    return [run.start and run.start.request, *(each.content for each in _observations(run) if each.source == "user")]


def _inputs(run: Run, gone: Gone) -> list[Json]:
    return [run.start and run.start.request, *(_brought(part) for part in _parts(run) if not gone.has(part))]


def _content(run: Run) -> list[Json]:
    return [
        [run.start and run.start.request, run.end and run.end.answer],
        [[part.arguments, _brought(part)] for part in _parts(run)],
        [[step.replies, step.reasoning] for step in run.steps],
        [[each.key, each.value] for each in _stated(run)],
    ]


def _brought(part: Observation | Call) -> Json:
    return [part.result, part.failure and part.failure.message] if isinstance(part, Call) else part.content


def _stated(run: Run) -> list[Belief]:
    return [belief for step in run.steps for belief in _stated_in(step)]


def _stated_in(step: Step) -> list[Belief]:
    return [change.belief for change in step.diff if isinstance(change, Add | Update)]


def _observations(run: Run) -> list[Observation]:
    return [each for step in run.steps for each in step.observations]


def _calls(run: Run) -> list[Call]:
    return [call for step in run.steps for call in step.calls]


def _parts(run: Run) -> list[Observation | Call]:
    return [part for step in run.steps for part in _parts_in(step)]


def _parts_in(step: Step) -> list[Observation | Call]:
    return [*step.observations, *step.calls]
