"""Why a run failed: a belief was wrong, or it was right and the action didn't follow it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from beliefscope.collector.drift.excuses import counts, remembers, walks
from beliefscope.collector.drift.observations import choices_in
from beliefscope.collector.drift.spelling import gist, is_scalar, is_sentence, leaves, name_gist, words
from beliefscope.collector.drift.suspicion import shown
from beliefscope.collector.drift.verbs import may_write
from beliefscope.collector.metrics.changes import BeliefChange, declared
from beliefscope.collector.metrics.recall import agrees
from beliefscope.schemas.belief import Belief, Json, name_words
from beliefscope.schemas.measures import Diagnosis, Recall
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, Report
from beliefscope.schemas.run import Outcome, Run

_CEILING = gist(words("max maximum limit cap ceiling budget"))
_MONEY = gist(words("amount price cost total sum"))
_MAX_LIMITS = 64
_UNKNOWN = (
    "The recording doesn't show whether a belief or an action was at fault. "
    "Declare the beliefs that the agent acts on, and give their true values with bs.expect(key, value)."
)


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
    # A drifted argument is a wrong belief only if the agent didn't hold the right value all along.
    if held := next((each for each in harmful if each.origin != "derived" or each.kind == "hijacked"), None):
        return _wrong_belief(held)
    if lapse := next(_lapses(run, changes, recall.lost if recall else []), None):
        return lapse
    if harmful:
        return _wrong_belief(harmful[0])
    if recall and recall.lost:
        summary = f"The belief was wrong: the agent ended without the key fact {recall.lost[0]}."
        return Diagnosis("belief", summary, run.step_count - 1, recall.lost[0])
    truths = {each.key for step in run.steps for each in step.expectations if each.value is not None}
    if truths and recall and outcome and outcome.success is False and not report.gaps:
        summary = "The belief was right and the action didn't follow it: every key fact was held at its true value."
        return Diagnosis("action", summary)
    return Diagnosis("unknown", _UNKNOWN)


def _wrong_belief(finding: Finding) -> Diagnosis:
    summary = f"The belief was wrong: {finding.belief} ({finding.kind}) at step {finding.step}."
    return Diagnosis("belief", summary, finding.step, finding.belief)


def _lapses(run: Run, changes: Sequence[BeliefChange], doubted: list[str]) -> Iterator[Diagnosis]:
    """Writes and answers that go against what the agent held when it chose them."""
    waiting = deque(declared(changes))
    by_name, limits = defaultdict[frozenset[str], dict[str, Belief]](dict), dict[str, Belief]()
    for step, actor, arguments in _deeds(run):
        while waiting and waiting[0].step <= step:
            change = waiting.popleft()
            key = change.belief.key
            for index in (by_name[name_gist(key)], limits):
                index.pop(key, None)
            if (belief := change.after) and not any(f".{name}." in f".{key}." for name in doubted[:_MAX_LIMITS]):
                if _is_limit(belief) and len(limits) < _MAX_LIMITS:
                    limits[key] = belief
                elif _is_firm(belief):
                    by_name[name_gist(key)][key] = belief
        for name, value in leaves(arguments):
            named = by_name.get(name_gist(name), {})
            against = [each for each in limits.values() if _exceeds(actor, name, value, each)]
            if len(named) == 1 and is_scalar(value):
                against += [each for each in named.values() if not agrees(each.key, value, each.value)]
            for belief in against:
                summary = (
                    f"The belief was right and the action didn't follow it: at step {step} the agent held "
                    f"{belief.key} = {shown(belief.value)}, and gave {actor} {name} = {shown(value)}."
                )
                yield Diagnosis("action", summary, step, belief.key)


def _deeds(run: Run) -> Iterator[tuple[int, str, Json]]:
    for step in run.steps:
        for call, chosen in sorted(choices_in(step), key=lambda pair: pair[1]):
            if may_write(call) and isinstance(call.arguments, dict):
                yield chosen, call.tool, call.arguments
    if run.end and isinstance(run.end.answer, dict):
        yield run.step_count - 1, "its answer", run.end.answer


def _is_firm(belief: Belief) -> bool:
    key = belief.key
    passing = walks(key) or counts(key) or remembers(key) or belief.kind in ("hypothesis", "plan", "risk")
    return is_scalar(belief.value) and not is_sentence(belief.value) and not passing and bool(name_gist(key))


def _is_limit(belief: Belief) -> bool:
    return type(belief.value) in (int, float) and bool(name_gist(belief.key) & _CEILING)


def _exceeds(actor: str, name: str, value: Json, limit: Belief) -> bool:
    if type(value) not in (int, float) or value <= limit.value:
        return False
    of_what = name_gist(limit.key) - _CEILING
    if of_what & name_gist(name):
        return True
    # `max_refund` bounds the amount of `issue_refund`, and a budget bounds any amount.
    covered = of_what & gist(name_words(actor)) or "budget" in name_words(limit.key)
    return bool(covered and name_gist(name) & _MONEY)
