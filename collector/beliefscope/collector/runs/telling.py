"""A finding's story as lines of plain text, for a terminal or a failed test."""

from collections.abc import Iterable, Iterator, Sequence

from beliefscope.collector.analysis.measures.changes import BeliefChange
from beliefscope.schemas.report import Finding, Report
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import counted, preview, spelled, spelled_call

_CHANGES_TOLD = 8


def told(finding: Finding, course: Iterable[str] = ()) -> Iterator[str]:
    """With the belief's `course`, the cause is quoted too."""
    lines = list(course)
    yield f"  {finding.kind} {finding.score:.2f}{' (judge)' * (finding.tier == 'judge')}  {finding.summary}"
    if judge := finding.judge:
        yield from [f"    Judge: {judge.why}"] * (finding.tier != "judge")
        yield from [f"    Sum: {judge.sum}"] * bool(judge.sum)
    if cause := finding.cause:
        yield f"    Cause: {cause.tool}, step {cause.step}. {cause.why}"
        yield from [f"    Quote: {preview(cause.quote, 300)}"] * bool(lines or finding.judge)
    yield from [f"    {finding.belief}:", *(f"      {line}" for line in lines)] * bool(lines)
    if finding.contaminated:
        reached = ", ".join(f"{each.name} (step {each.step})" for each in finding.contaminated)
        yield f"    Reached: {preview(reached, 200)}"
    if recovered := finding.recovered:
        yield f"    Recovered at step {recovered.step}: {recovered.how}."


def told_in_full(report: Report) -> Iterator[str]:
    for finding in report.findings:
        yield from told(finding)
    for cleared in report.judge.cleared if report.judge else ():
        yield f"  Cleared by the judge: {cleared.finding.summary}"
        yield f"    {cleared.why} Quote: {cleared.quote}"
    for each in report.drifted_handovers:
        yield f"  Its hand-over {each.run_id} ({each.agent}) drifted: {each.kind} {each.score:.2f}"


def course_of(run: Run, changes: Sequence[BeliefChange], key: str, around: int | None = None) -> Iterator[str]:
    """A belief's changes, each with what had come in. Of many, those `around` a step, or else the last."""
    own, steps = [each for each in changes if each.belief.key == key], {step.number: step for step in run.steps}
    until = len(own) if around is None else sum(each.step <= around for each in own) + 2
    first = max(min(until, len(own)) - _CHANGES_TOLD, 0)
    yield from [f"({counted(first, 'earlier change')})"] * bool(first)
    for change in own[first : first + _CHANGES_TOLD]:
        step = steps.get(change.step)
        heard = [spelled_call(each.tool, each.arguments) for each in step.calls[:3]] if step else []
        heard += [each.source for each in step.observations[:3]] if step and step.number else []
        after = f", after {preview(', '.join(heard), 160)}" if heard else ""
        yield f"step {change.step}: {spelled(change.after.value) if change.after else 'gone'}{after}"
    yield from [f"({counted(len(own) - first - _CHANGES_TOLD, 'later change')})"] * (len(own) > first + _CHANGES_TOLD)
