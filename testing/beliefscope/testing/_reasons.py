"""A replay's verdict in words."""

from collections.abc import Iterator, Sequence

from beliefscope.schemas.replay import Neutralized, ReplayVerdict
from beliefscope.schemas.text import counted, preview
from beliefscope.testing._experiment import Arm
from beliefscope.testing._plans import Plan
from beliefscope.testing._stage import Played
from beliefscope.testing._symptom import Symptom

_LISTED = 4
_RAREST = 10**6
_HOW: dict[Neutralized, str] = {
    "restored": "the earlier value put back in {}",
    "removed": "the quoted part removed from {}",
    "replaced": "your replacement for {}",
    "borrowed": "the other run's result for {}",
    "typical": "typical values in {}",
    "blanked": "{} blanked",
}


def not_reproduced(symptom: Symptom, control: Arm) -> str:
    trial, trials = control.example("undecided"), counted(len(control.outcomes), "trial")
    said = f"With nothing changed, {symptom.name} didn't come back in {trials}."
    if not (trial.stopped or control.rate.trials):
        return f"With nothing changed, the trials don't tell. {symptom.untold}"
    if trial.stopped:
        return f"{said} {ended(trial, symptom.untold)}"
    return f"{said} The agent may have changed since, depend on more than its tools, or need more trials (--repeat)."


def compared(symptom: Symptom, verdict: ReplayVerdict, control: Arm, arm: Arm) -> str:
    assert arm.plan
    rate, change = arm.rate, _change(arm.plan)
    if not arm.was_asked:
        return f"The agent never asked for {_named(arm.plan)} again. If it keeps results between runs, use --factory."
    if rate.undecided > rate.trials:
        return f"With {change}, the trials don't tell. {ended(arm.example('undecided'), symptom.untold)}"
    counts = (
        f"{symptom.name} came back in {rate.failed} of {counted(rate.trials, 'trial')}, "
        f"against {control.rate.failed} of {control.rate.trials} with nothing changed"
    )
    if verdict == "confirmed":
        return f"With {change}, {counts}.{' So it is not the only cause.' * bool(rate.failed)} {_chance(arm)}"
    if verdict == "refuted":
        return f"Even with {change}, {counts}."
    return f"With {change}, {counts}. {_chance(arm)} To tell, raise --repeat."


def _chance(arm: Arm) -> str:
    times = int(round(1 / max(arm.chance or 0, 1 / _RAREST), 6))
    if times < 2:
        return "That may well be chance."
    return f"An innocent result would look so by chance up to 1 time in {times:,}."


def notes_on(symptom: Symptom, arm: Arm, others: Sequence[Arm]) -> Iterator[str]:
    if (trial := arm.shown.get("passed")) and trial.stopped:
        yield f"The changed trial is judged on its first {counted(trial.runs[0].steps, 'step')}: then {trial.stopped}."
    if trial and (
        new := next((each for run in trial.runs for each in run.findings if run.report.drifted_itself), None)
    ):
        yield f"The changed trial has another finding. {preview(new.summary, 300)}"
    for other in others:
        assert other.plan
        rate, trial = other.rate, other.example("undecided")
        found = f"{symptom.name} came back in {rate.failed} of {rate.trials}" if rate.trials else trial.stopped
        untold = symptom.untold.partition(". ")[0].rstrip(".")
        yield f"With {_change(other.plan)}, {found or untold[0].lower() + untold[1:]}."


def ended(trial: Played, otherwise: str, in_python: bool = False) -> str:
    if not trial.stopped:
        return otherwise
    ending, step = trial.ending, trial.runs[0].steps - 1 if trial.runs else 0
    said = (
        f"The trial ended at step {step}{'' if trial.is_last_turn else ' of an earlier turn'}, because {trial.stopped}"
    )
    if not (ending and ending.is_answerable):
        return f"{said.rstrip('.')}."
    tool = ending.lacking
    loose, stub = (
        (f"any_arguments=[{tool!r}]", f"stubs={{{tool!r}: …}}")
        if in_python
        else (f"--any-arguments {tool}", f"--stub {tool}=JSON")
    )
    if ending.nearest:
        return f"{said}; it has {ending.nearest}. To go on, pass {loose} or {stub}."
    return f"{said}. To go on, pass {stub}."


def _change(plan: Plan) -> str:
    return _HOW[plan.how].format(_named(plan)) + " but for what the agent passes on" * plan.is_partial


def _named(plan: Plan) -> str:
    results = sorted(plan.changed, key=lambda each: each.call.started)
    if len(results) > 1 and len({each.call.tool for each in results}) == 1:
        return f"{len(results):,} results of {results[0].call.tool}"
    more = f" and {len(results) - _LISTED:,} more" if len(results) > _LISTED else ""
    return ", ".join(dict.fromkeys(map(str, results[:_LISTED]))) + more
