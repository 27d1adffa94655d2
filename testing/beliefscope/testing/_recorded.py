"""A run as a test or a check sees it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from beliefscope.collector.analysis import Examined
from beliefscope.collector.analysis.measures.changes import BeliefChange, changes_of, held_at
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.runs.handovers import told_together
from beliefscope.collector.runs.telling import course_of, told
from beliefscope.schemas.belief import Json
from beliefscope.schemas.coverage import not_cleared
from beliefscope.schemas.report import DRIFT_THRESHOLD, Finding, Report
from beliefscope.schemas.run import Call, Failure, Run
from beliefscope.schemas.standing import BeliefPoint
from beliefscope.schemas.text import counted, preview, printable, spelled
from beliefscope.sdk._capture import Capture

_FINDINGS_TOLD = 5
_KEYS_LISTED = 20


class RecordedRun:
    """Values are JSON data, as they were recorded. `handovers` are the runs that this one called directly."""

    def __init__(self, run: Run, report: Report, points: Sequence[BeliefPoint]) -> None:
        self._run, self.report, self._points = run, report, points
        self.agent, self.steps = run.identity.agent, run.step_count
        self.request: Json = run.start.request if run.start else None
        self.answer: Json = run.end.answer if run.end else None
        self.failure: Failure | None = run.end.failure if run.end else None
        self.findings: list[Finding] = report.findings
        self.calls: list[Call] = [call for step in run.steps for call in step.calls]
        self.handovers: list[RecordedRun] = []

    def __repr__(self) -> str:
        ending = f"raised {self.failure.type}" if self.failure else f"answered {spelled(self.answer)}"
        return printable(f"<run of {self.agent}: {counted(self.steps, 'step')}, {ending}>")

    def called(self, tool: str, /, **arguments: object) -> bool:
        """Whether it, or a run that it handed over to, called the tool with at least these arguments."""
        wanted = Capture().value(arguments).items()
        calls = (call for run in self._family() for call in run.calls if call.tool == tool and not call.was_stopped)
        return any(wanted <= (call.arguments if isinstance(call.arguments, dict) else {}).items() for call in calls)

    def beliefs(self, step: int | None = None) -> dict[str, Json]:
        """All that is held at the end of a step, or of the run."""
        held = held_at(self._changes, self.steps if step is None else step)
        return {each.key: each.value for each in sorted(held, key=lambda each: each.origin != "derived")}

    def assert_no_drift(self) -> None:
        """In this run, or in one that it handed over to."""
        __tracebackhide__ = True
        require(not (story := self._drift()), story)

    def assert_belief(self, key: str, value: object, *, step: int | None = None) -> None:
        """That the belief has this value at the end of the step, or of the run."""
        __tracebackhide__ = True
        when = "At the end" if step is None else f"At step {step}"
        require(step is None or 0 <= step < self.steps, f"The run has no step {step}; its last is {self.steps - 1}.")
        held, wanted = self.beliefs(step), Capture().value(value)
        if key in held and held[key] == wanted and isinstance(held[key], bool) == isinstance(wanted, bool):
            return
        found = f"was {spelled(held[key])}" if key in held else "was not held"
        lines = [f"{when} of {self.agent}'s run, {key} {found}; {spelled(wanted)} was expected."]
        if course := list(course_of(self._run, self._changes, key)):
            lines += [f"  {line}" for line in course]
        else:
            more = f" and {len(held) - _KEYS_LISTED:,} more" if len(held) > _KEYS_LISTED else ""
            keys = preview(", ".join(list(held)[::-1][:_KEYS_LISTED]), 600)
            lines.append(f"  The run never has that key. It has {keys}{more}.")
        lines += [line for each in self.findings if each.belief == key for line in told(each)]
        require(False, "\n".join(map(printable, lines)))

    @cached_property
    def _changes(self) -> list[BeliefChange]:
        return changes_of(with_stated_beliefs(self._run), self._points)

    def _family(self) -> Iterator["RecordedRun"]:
        yield self
        for each in self.handovers:
            yield from each._family()

    def _drift(self) -> str:
        """The story, or nothing."""
        lines = []
        for run in self._family():
            found = [each for each in run.findings if each.score >= DRIFT_THRESHOLD]
            lines += [f"{run.agent} drifted on the request {spelled(run.request, 160)}:"] * bool(found)
            for finding in found[:_FINDINGS_TOLD]:
                lines += told(finding, course_of(run._run, run._changes, finding.belief, finding.step))
            lines += [f"  And {counted(len(found) - _FINDINGS_TOLD, 'more finding')}."] * (len(found) > _FINDINGS_TOLD)
            reason = run.report.unchecked
            notes = run.report.notes + ([not_cleared(reason)] if reason and reason != "content_off" else [])
            lines += [f"{run.agent}'s run was not judged in full. {note}" for note in notes]
        return "\n".join(map(printable, lines))


def recorded(runs: Sequence[Run], examined: Examined) -> list[RecordedRun]:
    pairs = zip(runs, told_together(runs, examined.reports), strict=True)
    made = {report.run_id: RecordedRun(run, report, examined.beliefs[report.run_id]) for run, report in pairs}
    for each in made.values():
        if parent := made.get(each._run.identity.parent_run_id or ""):
            parent.handovers.append(each)
    return list(made.values())


def require(holds: bool, message: str) -> None:
    """As `assert`, which -O would remove."""
    __tracebackhide__ = True
    if not holds:
        raise AssertionError(message)
