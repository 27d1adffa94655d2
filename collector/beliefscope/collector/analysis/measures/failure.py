"""Why a run failed: a belief was wrong, or it was right and the action didn't follow it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from beliefscope.collector.analysis.blame.suspicion import shown
from beliefscope.collector.analysis.ledger.breaches import breaches, is_limit
from beliefscope.collector.analysis.measures.changes import BeliefChange, declared
from beliefscope.collector.analysis.read.english.names import counts, remembers, walks
from beliefscope.collector.analysis.read.english.verbs import may_write
from beliefscope.collector.analysis.read.observations import choices_in
from beliefscope.collector.analysis.text.terms import is_identifier, is_scalar, leaves, name_gist, terms_of
from beliefscope.schemas.belief import Belief, Json, names_key
from beliefscope.schemas.measures import Diagnosis, Recall
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, Report
from beliefscope.schemas.run import Call, Outcome, Run

_MAX_LIMITS = 64
# In these kinds the agent had been told, or shown, and acted otherwise.
_OF_ACTIONS = ("violated", "stuck")


def has_failed(run: Run, outcome: Outcome | None) -> bool:
    """Its owner's word wins over an exception."""
    if outcome and outcome.success is not None:
        return not outcome.success
    return run.end is not None and run.end.status == "error"


def diagnosis(
    run: Run, changes: Sequence[BeliefChange], report: Report, outcome: Outcome | None, recall: Recall | None
) -> Diagnosis:
    harmful = [
        each for each in report.findings if each.score >= DRIFT_THRESHOLD and (each.contaminated or not each.recovered)
    ]
    lapsed = [each for each in harmful if each.kind in _OF_ACTIONS]
    harmful = [each for each in harmful if each.kind not in _OF_ACTIONS]
    # A drifted argument is a wrong belief only if the agent didn't hold the right value all along.
    if held := next((each for each in harmful if each.origin != "derived" or each.kind == "hijacked"), None):
        return _wrong_belief(held)
    if lapse := next(_lapses(run, changes, recall.lost if recall else []), None):
        return lapse
    if harmful:
        return _wrong_belief(harmful[0])
    for each in lapsed[:1]:
        summary = f"The action didn't follow what the agent knew: {each.belief} ({each.kind}) at step {each.step}."
        return Diagnosis("action", summary, each.step, each.belief)
    if recall and recall.lost:
        summary = f"The belief was wrong: the agent ended without the key fact {recall.lost[0]}."
        return Diagnosis("belief", summary, run.step_count - 1, recall.lost[0])
    if broken := _broken_tool(run):
        return Diagnosis(
            "unknown", f"No belief is known to be wrong, and {broken.tool} failed at step {broken.step}.", broken.step
        )
    if not any(each.value is not None for step in run.steps for each in step.expectations):
        how = "Declare the beliefs that the agent acts on, and give their true values with bs.expect(key, value)."
        return Diagnosis("unknown", f"The recording doesn't show whether a belief or an action was at fault. {how}")
    if recall and run.end and run.end.status == "ok" and not report.gaps:
        summary = "The belief was right and the action didn't follow it: every key fact was held at its true value."
        return Diagnosis("action", summary)
    return Diagnosis("unknown", "The key facts were right and no call went against them, but the run didn't end whole.")


def _broken_tool(run: Run) -> Call | None:
    """The last call that failed, with no later call of its tool that didn't."""
    latest = {call.tool: call for step in run.steps for call in step.calls}
    return max((call for call in latest.values() if call.failure), key=lambda call: call.step, default=None)


def _wrong_belief(finding: Finding) -> Diagnosis:
    summary = f"The belief was wrong: {finding.belief} ({finding.kind}) at step {finding.step}."
    return Diagnosis("belief", summary, finding.step, finding.belief)


def _lapses(run: Run, changes: Sequence[BeliefChange], doubted: list[str]) -> Iterator[Diagnosis]:
    """Writes and answers that go against what the agent held when it chose them."""
    waiting, expected = deque(declared(changes)), {each.key for step in run.steps for each in step.expectations}
    by_name, limits = defaultdict[frozenset[str], dict[str, Belief]](dict), dict[str, Belief]()
    for chosen, step, actor, arguments in _deeds(run):
        while waiting and waiting[0].step <= chosen:
            change = waiting.popleft()
            key = change.belief.key
            for index in (by_name[name_gist(key)], limits):
                index.pop(key, None)
            if (belief := change.after) and not any(names_key(name, key) for name in doubted[:_MAX_LIMITS]):
                if is_limit(belief) and len(limits) < _MAX_LIMITS:
                    limits[key] = belief
                elif _is_binding(belief, expected):
                    by_name[name_gist(key)][key] = belief
        for name, value in leaves(arguments):
            named = by_name.get(name_gist(name), {})
            for belief in [*limits.values(), *(named.values() if len(named) == 1 else ())]:
                if breaches(actor, name, value, belief):
                    summary = (
                        f"The belief was right and the action didn't follow it: the agent held {belief.key} = "
                        f"{shown(belief.value)}, and at step {step} gave {actor} {name} = {shown(value)}."
                    )
                    yield Diagnosis("action", summary, step, belief.key)


def _deeds(run: Run) -> Iterator[tuple[int, int, str, Json]]:
    """The step in which each was chosen, its own step, who got it, and what."""
    for step in run.steps:
        for call, chosen in sorted(choices_in(step), key=lambda pair: pair[1]):
            if may_write(call) and isinstance(call.arguments, dict):
                yield chosen, call.step, call.tool, call.arguments
    if run.end and isinstance(run.end.answer, dict):
        yield run.step_count - 1, run.step_count - 1, "its answer", run.end.answer


def _is_binding(belief: Belief, expected: set[str]) -> bool:
    """A plain fact may share its name with an argument by chance, as a balance does with an amount to pay."""
    key = belief.key
    if walks(key) or counts(key) or remembers(key) or not is_scalar(belief.value):
        return False
    is_kept = (
        belief.pinned or belief.kind in ("constraint", "preference") or bool({key, key.rpartition(".")[2]} & expected)
    )
    return is_kept or (belief.kind == "fact" and is_identifier(terms_of(belief.value)))
