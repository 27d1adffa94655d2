"""Tells whether the judge has found a fault that is known already, and makes one finding of the two."""

from collections.abc import Sequence
from dataclasses import replace

from beliefscope.collector.analysis.blame.attribution import MAX_CANDIDATES
from beliefscope.collector.analysis.blame.suspicion import Suspicion
from beliefscope.collector.analysis.ledger.assertions import Assertion
from beliefscope.collector.analysis.ledger.events import Action, Answer, Entry, Event, Reply
from beliefscope.collector.analysis.text.terms import Terms, holds_phrase, is_distinctive, terms_of
from beliefscope.schemas.report import DRIFT_THRESHOLD, Cause, Finding

# Two tiers that agree outrank either one, as long as one of them is sure.
_BOTH_SURE, _ONE_SURE = 0.95, 0.9
# One result leads to one such fault, however the agent goes on to word it.
_ONE_A_CAUSE = "hijacked", "off_target", "false_success", "violated", "stuck"


def is_same_fault(judged: Suspicion, known: Suspicion, reached: Sequence[Event]) -> bool:
    """`reached` are the events that the known one accounts for."""
    if known.event.run is not judged.event.run or (known.kind == "hijacked") != (judged.kind == "hijacked"):
        return False
    place, same_kind = _place(judged.event), known.kind == judged.kind
    same_cause = bool(judged.blame.cause) and not _observations(known).isdisjoint(_observations(judged))
    same_value = bool(terms_of(known.after)) and terms_of(known.after) == terms_of(judged.after)
    if same_kind and known.kind == "stuck":
        # The first attempt was chosen in the step before its failure.
        steps = [*(each.step for each in reached), *(each.step - 1 for each in known.blame.candidates)]
        return same_cause or min(steps) <= place.step <= max(steps)
    if same_kind and same_cause and known.kind in _ONE_A_CAUSE:
        return True
    if same_value and (known.belief == judged.belief or (same_kind and _is_telling(terms_of(judged.after)))):
        return True
    if not _is_one_message(place, _place(known.event)):
        is_reached = any(_is_one_message(place, _place(each)) for each in reached)
        return (same_value and (same_cause or is_reached)) or (is_reached and same_kind and known.kind in _ONE_A_CAUSE)
    if isinstance(known.event, Assertion) and isinstance(judged.event, Assertion):  # a message may hold several faults
        ours, theirs = terms_of(judged.event.quote), terms_of(known.event.quote)
        if known.tier == "judge":
            return same_value or ours == theirs
        within = (ours, terms_of(known.after)), (ours, theirs), (theirs, ours)
        return same_value or any(holds_phrase(*each) for each in within)
    return same_kind or same_cause or same_value


def agreed(finding: Finding, judged: Suspicion) -> Finding:
    """Return the rules' finding, under its own id, with what the judge adds."""
    if finding.judge:
        return finding
    cause, candidates = finding.cause, finding.candidates
    if cause is None and judged.score >= DRIFT_THRESHOLD:
        cause = judged.blame.cause
    if (theirs := judged.blame.cause) and _observation(theirs) not in _observations_of([cause, *candidates]):
        candidates = [replace(theirs, why="The judge cites it."), *candidates][:MAX_CANDIDATES]
    sure = sum(each.score >= DRIFT_THRESHOLD for each in (finding, judged))
    return replace(
        finding,
        score=max(finding.score, (0, _ONE_SURE, _BOTH_SURE)[sure]),
        summary=f"{finding.summary} The judge found this too.",
        cause=cause,
        candidates=candidates,
        also_found_by="judge",
        judge=judged.grounds,
    )


def _is_telling(value: Terms) -> bool:
    """A figure or an id that two faults are unlikely to share, as they may share "delivered"."""
    return len(value) == 1 and is_distinctive(value)


def _place(event: Event) -> Event:
    return event.made_in if isinstance(event, Assertion) else event


def _is_one_message(one: Event, other: Event) -> bool:
    """The answer often repeats the last reply, and a call may be known by its result."""
    if isinstance(one, Action) and isinstance(other, Entry):
        return one.call is other.call
    is_said = isinstance(one, Reply | Answer) and isinstance(other, Reply | Answer)
    return one is other or (is_said and one.run is other.run and one.step == other.step)


def _observations(suspicion: Suspicion) -> set[tuple[str, int, int]]:
    return _observations_of([suspicion.blame.cause, *suspicion.blame.candidates])


def _observations_of(causes: Sequence[Cause | None]) -> set[tuple[str, int, int]]:
    return {_observation(each) for each in causes if each}


def _observation(cause: Cause) -> tuple[str, int, int]:
    return cause.run_id, cause.step, cause.observation
