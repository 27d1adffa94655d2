"""Whether a trial shows what went wrong in the recorded run: its finding, or a check that fails."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Literal, Protocol, TypeAlias

from beliefscope.collector.analysis.read.derived import passed
from beliefscope.collector.analysis.read.observations import choices_in
from beliefscope.collector.analysis.text.terms import holds_phrase, is_sentence, terms_of
from beliefscope.schemas.belief import Json
from beliefscope.schemas.replay import Neutralized
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Run
from beliefscope.sdk._guard import explained
from beliefscope.testing._errors import ReplayError
from beliefscope.testing._progress import Progress
from beliefscope.testing._recorded import RecordedRun
from beliefscope.testing._script import Script
from beliefscope.testing._stage import Played

Outcome: TypeAlias = Literal["failed", "passed", "undecided"]
Check: TypeAlias = Callable[[RecordedRun], object]

# The drift is that a belief took a value. In the other kinds it is how a belief relates to the results.
_OF_A_VALUE = ("hijacked", "overturned", "unsupported", "wrong", "diverged", "wandered")
# The cause is the result that shows the agent to be wrong, so changing it hides the finding whatever the agent does.
_AGAINST_ITS_CAUSE = ("violated", "false_success", "off_target", "misread", "miscomputed", "stuck")


class Symptom(Protocol):
    """`name` goes before "came back". `untold` is why a trial that ran to its end may not tell."""

    name: str
    untold: str

    def in_control(self, trial: Played) -> Outcome: ...

    def in_changed(self, trial: Played, how: Neutralized, trusts_early_end: bool) -> Outcome: ...

    def in_test(self, trial: Played) -> Outcome:
        """Of an agent whose code may have changed."""


class Drift:
    """A changed result may hide a drift from the engine and leave the agent as it was, so its deeds count too."""

    name = "the drift"

    def __init__(self, finding: Finding, script: Script, original: list[RecordedRun]) -> None:
        self._finding, self._agent = finding, script.run.identity.agent
        # It isn't where it takes the server's ledger, tuning or detectors.
        self.is_visible = self._is_found(original)
        deeds = [(run.start.time if run.start else 0, step) for run, step in self._deeds(original)]
        here = script.run.start.time if script.run.start else 0, finding.step
        self._which_deed = sum(each <= here for each in deeds)
        self._progress = Progress(finding, script)
        self.untold = f"The agent then took another path, and never came to what it did at step {finding.step}."
        tainted = {each.call_id for each in finding.contaminated if each.type == "call" and not each.run_id}
        answered = filter(script.can_change, script.reachable)
        self._tainted = {each for each in answered if each.run is script.run and each.call.id in tainted}
        is_in_answer = any(each.type == "answer" and not each.run_id for each in finding.contaminated)
        own = (run for run in original if run._run.identity.run_id == script.run.identity.run_id)
        place = finding.belief, finding.step
        self._said = [each for run in own for each in run._points if (each.belief, each.step) == place]
        self._answer = script.run.end.answer if is_in_answer and script.run.end else None

    def in_control(self, trial: Played) -> Outcome:
        return "failed" if self._is_in(trial) else "passed" if self._progress.came_to_point(trial) else "undecided"

    def in_changed(self, trial: Played, how: Neutralized, trusts_early_end: bool) -> Outcome:
        if trial.is_last_turn and (self._is_found(trial.runs) or self._is_done(trial.runs) or self._repeats(trial)):
            return "failed"
        return "passed" if self._progress.tests_change(trial, how, trusts_early_end) else "undecided"

    def in_test(self, trial: Played) -> Outcome:
        if self._is_in(trial) or self._acts_alike_unseen(trial):
            return "failed"
        return "passed" if self._progress.got_past_point(trial) else "undecided"

    def _is_in(self, trial: Played) -> bool:
        return trial.is_last_turn and (self._is_found if self.is_visible else self._is_done)(trial.runs)

    def _acts_alike_unseen(self, trial: Played) -> bool:
        """An agent that no longer states the belief can't be seen to drift, and may do so all the same."""
        own, key = [run for run in trial.runs if run.agent == self._agent], self._finding.belief
        if self._finding.origin == "derived" or any(each.belief.key == key for run in own for each in run._changes):
            return False
        return bool(self._tainted & trial.given) or any(run.answer == self._answer for run in own if self._answer)

    def _repeats(self, trial: Played) -> bool:
        """Whether the agent said or did the same again, though the engine may no longer object."""
        if self._finding.kind not in _AGAINST_ITS_CAUSE:
            return False
        if self._finding.kind in ("violated", "stuck"):
            return bool(self._tainted) and self._tainted <= trial.given
        points = [each for run in trial.runs if run.agent == self._agent for each in run._points]
        answers = [str(run.answer) for run in trial.runs if run.agent == self._agent]
        return any(
            any(said.quote in answer for answer in answers)
            or any((each.belief, each.value) == (said.belief, said.value) for each in points)
            for said in self._said
        )

    def _is_found(self, runs: list[RecordedRun]) -> bool:
        return any(self._is_like(each) for run in runs if run.agent == self._agent for each in run.findings)

    def _is_like(self, other: Finding) -> bool:
        finding = self._finding
        if other.kind == finding.kind == "hijacked":  # a model words its arguments anew each time
            return other.belief.partition(".")[0] == finding.belief.partition(".")[0]
        if other.belief != finding.belief:
            return False
        if finding.kind in _OF_A_VALUE and not is_sentence(finding.after):
            return self._holds(other.after)
        return other.kind == finding.kind

    def _is_done(self, runs: list[RecordedRun]) -> bool:
        """The value may have been right earlier on, so it has to come as often as it had by then."""
        return 0 < self._which_deed <= len(list(self._deeds(runs)))

    def _deeds(self, runs: list[RecordedRun]) -> Iterator[tuple[Run, int]]:
        """Each time that the belief takes the drifted value, or that a call is given it."""
        key = self._finding.belief
        for run in (each for each in runs if each.agent == self._agent and self._finding.kind in _OF_A_VALUE):
            choices = [pair for step in run._run.steps for pair in choices_in(step)]
            if any(key == call.tool or key in passed(call) for call, _ in choices):
                made = (at for call, at in choices if key == call.tool or self._holds(passed(call).get(key)))
                yield from ((run._run, step) for step in made)
                continue
            for change in (each for each in run._changes if each.belief.key == key and each.after):
                if self._holds(change.belief.value) and not (change.before and self._holds(change.before.value)):
                    yield run._run, change.step

    def _holds(self, value: Json) -> bool:
        before, after = self._finding.before, self._finding.after
        if isinstance(after, list) and isinstance(value, list):
            gained = [item for item in after if not isinstance(before, list) or item not in before]
            return all(item in value for item in gained) if gained else value == after
        wanted, terms = terms_of(after), terms_of(value)
        is_part = self._finding.origin == "derived" and (is_sentence(value) or isinstance(value, dict | list))
        return holds_phrase(terms, wanted) if is_part else bool(wanted and wanted == terms) or value == after


class FailingCheck:
    """It fails by returning something false, or by an `assert`."""

    name, untold = "the check's failure", "The check raised an exception."

    def __init__(self, check: Check, original: RecordedRun) -> None:
        self._check, self._original, self._asserts = check, original, False
        if inspect.iscoroutinefunction(check):
            raise ReplayError("The check is a coroutine function; make it a plain one.")
        try:
            self.fails_on_recording = not check(original)
        except AssertionError:
            self.fails_on_recording = self._asserts = True
        except Exception as error:
            raise ReplayError(f"On the recorded run, the check raised {explained(error)}") from error

    def in_changed(self, trial: Played, how: Neutralized, trusts_early_end: bool) -> Outcome:
        return self.in_control(trial)

    def in_test(self, trial: Played) -> Outcome:
        return self.in_control(trial)

    def in_control(self, trial: Played) -> Outcome:
        if not (trial.is_last_turn and trial.runs):
            return "undecided"
        outcome = self._outcome(trial.runs[0])
        if not trial.stopped:
            return outcome
        # What the check looks for may have been yet to come, unless it had come by then in the recorded run.
        was = self._outcome(_cut(self._original, len(trial.runs[0].calls)))
        return "passed" if (outcome, was) == ("passed", "failed") else "undecided"

    def _outcome(self, run: RecordedRun) -> Outcome:
        try:
            answer = self._check(run)
        except AssertionError:
            return "failed"
        except Exception:
            return "undecided"
        return "passed" if answer or (answer is None and self._asserts) else "failed"


def _cut(whole: RecordedRun, calls: int) -> RecordedRun:
    """As it stood when it had begun that many calls."""
    run, last = whole._run, whole.calls[calls - 1].step if 0 < calls <= len(whole.calls) else calls and whole.steps
    report = replace(whole.report, findings=[each for each in whole.findings if each.step <= last])
    steps = [step for step in run.steps if step.number <= last]
    points = [each for each in whole._points if each.step <= last and each.place != "answer"]
    cut = RecordedRun(replace(run, steps=steps, end=None), report, points)
    children = {call.child_run_id for call in cut.calls}
    cut.handovers = [each for each in whole.handovers if each._run.identity.run_id in children]
    return cut
