"""Which runs of a recording are run again, and the results that they got."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from beliefscope.schemas.recording import Recording
from beliefscope.schemas.report import DRIFT_THRESHOLD, Cause, Finding, Report
from beliefscope.schemas.run import Call, Run
from beliefscope.schemas.text import preview
from beliefscope.testing._errors import ReplayError


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    """A recorded call of a tool. `outer` is the tool call that it was made in, if any."""

    run: Run
    call: Call
    outer: "Result | None"

    def __str__(self) -> str:
        return f"{self.call.tool} at step {self.call.step}"

    def is_cause(self, cause: Cause | None) -> bool:
        return cause is not None and (cause.run_id, cause.call_id) == (self.run.identity.run_id, self.call.id)

    def within(self) -> Iterator["Result"]:
        """The calls around it, innermost first."""
        outer = self.outer
        while outer:
            yield outer
            outer = outer.outer


class Runs:
    """The runs of a recording, and how they belong together."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.by_id = {run.identity.run_id: run for run in recording.runs}
        self.asked = self.by_id[recording.run_id]
        self._children = defaultdict[str | None, list[Run]](list)
        for run in recording.runs:
            self._children[run.identity.parent_run_id].append(run)

    def family(self, run: Run) -> list[Run]:
        """It and all that it handed over to."""
        found = {run.identity.run_id: run}
        for each in (waiting := [run]):
            new = [child for child in self._children[each.identity.run_id] if child.identity.run_id not in found]
            found |= {child.identity.run_id: child for child in new}
            waiting += new
        return sorted(found.values(), key=lambda each: (each is not run, each.start.time if each.start else 0))

    def lineage(self, run: Run) -> list[Run]:
        """It and those that handed over to it, outermost last."""
        found = {run.identity.run_id: run}
        while (parent := self.by_id.get(run.identity.parent_run_id or "")) and parent.identity.run_id not in found:
            run = found[parent.identity.run_id] = parent
        return list(found.values())

    def finding(self, wanted: str | None) -> tuple[Run, Finding | None]:
        """The run's strongest, or else the strongest of a run that it handed over to, with the run that has it."""
        asked, reports = self.asked, {each.run_id: each for each in self.recording.reports}
        found = [(run, each) for run in self.family(asked) for each in reports[run.identity.run_id].findings]
        if wanted is None:
            return max(found, key=lambda pair: (pair[0] is asked, pair[1].score), default=(asked, None))
        if named := next((pair for pair in found if pair[1].id == wanted), None):
            return named
        listed = "; ".join(f"{each.id} ({each.kind} {each.belief})" for _, each in found[:10]) or "none"
        raise ReplayError(f"The run has no finding {preview(wanted)}. It has {listed}.")


class Script:
    """`turns` are run again, in order. The last is `run`, or handed over to it. `past` is only evidence."""

    def __init__(self, runs: Runs, run: Run, last: Run, turns: int | None, allowed: Collection[str]) -> None:
        """`turns` is how many of the conversation's, or None for all."""
        self.run, self.allowed, self._runs = run, allowed, runs
        identity, everything = last.identity, runs.recording.runs
        before = everything[: next(at for at, each in enumerate(everything) if each is last)]
        own = [each for each in before if each.identity.agent == identity.agent and not each.identity.parent_run_id]
        self.turns = [*(own if identity.conversation and not identity.parent_run_id else ()), last][-(turns or 0) :]
        self.families = [runs.family(turn) for turn in self.turns]
        self.again = [each for family in self.families for each in family]
        left_out = {id(each) for each in (*self.again, *runs.lineage(last))}
        self.past = [each for each in before if id(each) not in left_out]
        self.whole = runs.recording.whole and not identity.parent_run_id
        self.results = _results(self.again)

    @cached_property
    def reachable(self) -> list[Result]:
        """Those that a trial will ask for: a tool that is answered makes no calls of its own."""
        return [each for each in self.results if all(outer.call.tool in self.allowed for outer in each.within())]

    @cached_property
    def handovers(self) -> set[str]:
        return {call.tool for run in self.again for step in run.steps for call in step.calls if _hands_over(call)}

    @cached_property
    def findings(self) -> list[Finding]:
        """Of the runs that are run again, strongest first."""
        again = {run.identity.run_id for run in self.again}
        found = [each for report in self._runs.recording.reports if report.run_id in again for each in report.findings]
        return sorted(found, key=lambda each: -each.score)

    @cached_property
    def found_by_judge_alone(self) -> list[tuple[Run, Finding]]:
        """The drifts of the last turn that the rules can't see."""
        found = ((run, each) for run in self.families[-1] for each in self._report(run).findings)
        return [(run, each) for run, each in found if each.tier == "judge" and each.score >= DRIFT_THRESHOLD]

    @cached_property
    def cleared(self) -> list[Finding]:
        return [each.finding for run in self.again if (judge := self._report(run).judge) for each in judge.cleared]

    def _report(self, run: Run) -> Report:
        return next(each for each in self._runs.recording.reports if each.run_id == run.identity.run_id)

    def tool_around_run(self) -> Result | None:
        """The tool that called the agent of `run`, if it is one that a trial answers for."""
        lineage = {each.identity.run_id for each in self._runs.lineage(self.run)}
        around = {each for each in self.results if each.call.child_run_id in lineage}
        around |= {outer for each in self.results if each.run is self.run for outer in each.within()}
        return next((e for e in self.reachable if e in around and e.run is not self.run and self.can_change(e)), None)

    def result_of(self, cause: Cause | None) -> Result | None:
        """The one that a trial can be given in another form."""
        found = next((each for each in self.results if each.is_cause(cause)), None)
        answered = [each for each in found.within() if each.call.tool not in self.allowed] if found else []
        return answered[-1] if answered else found

    def can_change(self, result: Result) -> bool:
        return result.call.answered and result.call.tool not in self.allowed

    def earlier_turns(self, turn: Run) -> list[Run]:
        return [each for each in Script(self._runs, turn, turn, None, ()).turns if each is not turn]


def _hands_over(call: Call) -> bool:
    return call.child_run_id is not None and not call.decorated


def _results(runs: list[Run]) -> list[Result]:
    """In order of starting."""
    made: dict[tuple[str, str | None], Result | None] = {}
    around_run: dict[str, Result | None] = {}
    found: list[Result] = []
    for run in runs:
        run_id = run.identity.run_id
        for call in sorted((call for step in run.steps for call in step.calls), key=lambda call: call.started):
            outer = made.get((run_id, call.parent_call_id)) or around_run.get(run_id)
            made[run_id, call.id] = outer if _hands_over(call) else Result(run, call, outer)
            if call.child_run_id:
                around_run[call.child_run_id] = made[run_id, call.id]
            if (result := made[run_id, call.id]) and result is not outer and not call.was_stopped:
                found.append(result)
    return sorted(found, key=lambda each: each.call.started)
