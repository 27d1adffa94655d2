"""One time that the agent is run again: what its tools answer, and where it has to end."""

import inspect
import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from beliefscope.schemas.belief import Belief, BeliefKind, kind_of
from beliefscope.schemas.ledger import PAST_RECALL, TRUSTED_RECALL, LastingBelief, recalled_subject
from beliefscope.schemas.run import RETRY_REQUESTED, Call, Failure, Observation
from beliefscope.schemas.text import parsed, preview, spelled_call
from beliefscope.sdk._decorators import TOOL_MARK
from beliefscope.sdk._offline import Tool, tool_names
from beliefscope.sdk._recorder import OpenCall, Recorder
from beliefscope.sdk._scope import current, live_run
from beliefscope.sdk._settings import Settings
from beliefscope.testing._answers import Answers, pauses
from beliefscope.testing._errors import TrialEnded
from beliefscope.testing._examiner import Examiner
from beliefscope.testing._forms import Answer, in_form_of
from beliefscope.testing._memory import InMemory, as_recalled
from beliefscope.testing._objects import Objects
from beliefscope.testing._script import Result, Script


@dataclass(slots=True)
class Terms:
    """What holds in all trials. `spare` are another run's results, for the calls that the recording lacks."""

    script: Script
    home: str
    stubs: Mapping[str, object]
    any_arguments: Collection[str]
    spare: list[Result] = field(default_factory=list)
    # A mended agent may look something up once more than the recorded one did.
    repeats_reads: bool = False


@dataclass(frozen=True, slots=True)
class Ending:
    """Why a trial was ended. `lacking` is the tool of a call that the recording lacks, and `nearest` one it has."""

    why: str
    lacking: str | None = None
    nearest: str | None = None
    is_answerable: bool = False


class Trial(InMemory):
    def __init__(self, settings: Settings, examiner: Examiner, terms: Terms, changed: Mapping[Result, Call]) -> None:
        super().__init__(settings, examiner, terms.script.allowed)
        self.ending: Ending | None = None
        self.on_ending: Callable[[], object] = object
        self.answers = Answers([*terms.script.reachable, *terms.spare], terms.any_arguments)
        self._terms, self._changed_calls, self._pauses = terms, changed, pauses(terms.script.reachable)
        self._recalls, self._lock, self._is_over = Counter[str](), threading.RLock(), False

    def call(self, tool: Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if tool.name in self._terms.script.allowed and not self._is_over:
            return tool.function(*args, **kwargs)
        return in_form_of(tool.function, lambda: self._answer(tool))

    def before_hosted(self, opened: OpenCall, function: object) -> None:
        script, tool = self._terms.script, opened.call.tool
        is_answered = getattr(function, TOOL_MARK, False) or (
            tool in tool_names and any(each.call.decorated and each.call.tool == tool for each in script.results)
        )
        if not (is_answered or tool in script.allowed or tool in script.handovers):
            self.end(Ending(f"it called {tool}, which has no @bs.tool and isn't allowed", tool))
            raise TrialEnded

    def recall(self, subject: str, run: Recorder | None, kind: BeliefKind | None) -> list[LastingBelief]:
        """The ledger has moved on, so each recall gets what it got then, and any further one what the last did."""
        steps = (step for each in self._terms.script.again for step in each.steps)
        recalls = [heard for step in steps if (heard := _recalled(step.observations, subject))]
        if not recalls:
            self.end(Ending(f"it recalled {preview(subject)}, which the recorded run didn't", "recall"))
            raise TrialEnded
        heard = recalls[min(self._recalls[subject], len(recalls) - 1)]
        self._recalls[subject] += 1
        beliefs = [
            as_recalled(
                Belief(key, deepcopy(value), kind or kind_of(key)), "user" if each.source == TRUSTED_RECALL else "tool"
            )
            for each in heard
            for key, value in each.content.items()
        ]
        return sorted(beliefs, key=lambda belief: belief.key)

    def end(self, ending: Ending | None) -> None:
        """Nothing is recorded from here on, whatever the agent makes of the exception that follows."""
        with self._lock:
            if self._is_over:
                return
            self.ending, self._is_over = ending, True
        if ending:
            self.on_ending()
        for run in sorted(self.open_runs(), key=lambda run: -run.step.started):
            run.finish("interrupted")

    def _answer(self, tool: Tool) -> Answer:
        if self._is_over:
            raise TrialEnded
        if (call := _own_call(tool)) is None:
            self.end(Ending(f"it called {tool.name} outside any run, so the recording lacks the call", tool.name))
            raise TrialEnded
        with self._lock:
            found = self.answers.take(call.tool, call.arguments, tool.function)
            if not found and self._terms.repeats_reads and call.tool not in self._terms.stubs:
                found = self.answers.again(call.tool, call.arguments, tool.function)
        if found:
            objects = Objects(tool.function.__module__, self._terms.home)
            given = self._changed_calls.get(found, found.call)
            if failure := given.failure or _retry_in(given):
                return Answer(error=objects.raised(failure, given.types), pause=self._pauses.get(found, 0))
            value = objects.rebuilt(given.result, given.types, found.call.result)
            if found.run.identity.imported and not found.call.decorated:
                value = _from_text(value, tool)
            return Answer(value, pause=self._pauses.get(found, 0))
        if call.tool in self._terms.stubs:
            return Answer(deepcopy(self._terms.stubs[call.tool]))
        with self._reading:
            masked = self.packer.masker.part(call)
        why = f"it called {spelled_call(call.tool, masked.arguments)}, which the recording lacks"
        nearest = self.answers.next_of(call.tool)
        self.end(Ending(why, call.tool, spelled_call(call.tool, nearest.call.arguments) if nearest else None, True))
        raise TrialEnded


def _retry_in(call: Call) -> Failure | None:
    """A request to try again is recorded as a result, with the type of the exception that carried it."""
    if not (call.was_sent_back and isinstance(call.types, dict)):
        return None
    return Failure(str(call.types.get("type")).rpartition(":")[2], call.result.removeprefix(RETRY_REQUESTED))


def _own_call(tool: Tool) -> Call | None:
    """The call that the decorator or a framework has just begun to record."""
    scope = current.get()
    opened = run.open_call_of(scope.call_id) if scope and (run := live_run(scope)) else None
    is_own = opened and (opened.call.tool == tool.name or opened.function is inspect.unwrap(tool.function))
    return opened.call if opened and is_own else None


def _from_text(value: Any, tool: Tool) -> Any:
    """A transcript has a result as the text that the model was shown."""
    returns_text = getattr(tool.function, "__annotations__", {}).get("return") in (str, "str")
    return parsed(value) if isinstance(value, str) and value[:1] in "{[" and not returns_text else value


def _recalled(observations: list[Observation], subject: str) -> list[Observation]:
    return [each for each in observations if recalled_subject(each) == subject and each.source != PAST_RECALL]
