"""Checks that the agent can be run again safely, and runs its trials."""

import asyncio
import contextvars
import inspect
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from beliefscope.schemas.recording import Recording
from beliefscope.schemas.report import Finding
from beliefscope.schemas.run import Call, Failure, Run
from beliefscope.schemas.text import preview
from beliefscope.sdk import _process
from beliefscope.sdk._guard import described
from beliefscope.sdk._offline import Offline, replaying, taking_over, tool_names
from beliefscope.sdk._settings import traces_url
from beliefscope.sdk._tool_guard import _is_under_asyncio
from beliefscope.testing._agent import Agent, Function, Named
from beliefscope.testing._alarm import Alarm
from beliefscope.testing._errors import ReplayError, TrialEnded, end_threads_quietly
from beliefscope.testing._examiner import Examiner
from beliefscope.testing._objects import Objects
from beliefscope.testing._recorded import RecordedRun, recorded
from beliefscope.testing._request import arguments_of
from beliefscope.testing._script import Result, Runs, Script
from beliefscope.testing._trial import Ending, Terms, Trial
from beliefscope.testing._trial_judge import JudgeChoice, TrialJudge, judge_of

TIMEOUT = 600.0


@dataclass(frozen=True, slots=True)
class Setup:
    """How to run the agent. docs/replay.md explains each."""

    agent: Named | None
    factory: Named | None = None
    allow: Collection[str] = ()
    stubs: Mapping[str, object] = field(default_factory=dict)
    any_arguments: Collection[str] = ()
    arguments: Mapping[str, object] = field(default_factory=dict)
    turns: int | None = None
    timeout: float = TIMEOUT
    folder: str | os.PathLike[str] | None = None
    tuning: str | os.PathLike[str] | None = None
    semantic: bool = False
    judge: JudgeChoice = field(default_factory=JudgeChoice)

    def __post_init__(self) -> None:
        if isinstance(self.allow, str) or isinstance(self.any_arguments, str):
            raise ReplayError("allow and any_arguments are lists of tools' names.")
        if not 0 < self.timeout <= 86_400:
            raise ReplayError(f"The timeout is a number of seconds up to 86,400, not {self.timeout!r}.")
        if self.turns is not None and self.turns < 1:
            raise ReplayError(f"The number of turns is 1 or more, not {self.turns!r}.")


@dataclass(slots=True)
class Played:
    """A trial. `runs` are those of its last turn, or of the one in which it ended; `is_last_turn` says which.

    `unchanged` gives the same runs, examined as if their tools had returned what they did in the recording.
    """

    runs: list[RecordedRun]
    is_last_turn: bool
    given: set[Result]
    ending: Ending | None
    crash: Failure | None
    unchanged: Callable[[], list[RecordedRun]] = list

    @property
    def lacking(self) -> str | None:
        """The tool of the call that ended it, if the recording lacks that."""
        return self.ending.lacking if self.ending else None

    @property
    def stopped(self) -> str | None:
        """Why it didn't run to its end, to go after "because"."""
        if self.ending:
            return self.ending.why
        return f"the agent raised {self.crash.type}: {preview(self.crash.message, 160)}" if self.crash else None


class Stage:
    def __init__(
        self, setup: Setup, runs: Runs, run: Run, finding: Finding | None, examiner: Examiner, judge: TrialJudge | None
    ) -> None:
        self.judge = judge
        self.setup, self.examiner, self.folder = setup, examiner, Path(setup.folder or Path.cwd()).resolve()
        self.agent = Agent(setup.agent, setup.factory, self.folder)
        self.script = script = self._script(runs, run, finding)
        examiner.past, examiner.whole, examiner.cleared = script.past, script.whole, script.cleared
        self.terms = Terms(script, self.agent.home, setup.stubs, setup.any_arguments)
        self.settings = _process.settings()
        if judge and not self.settings.capture_content:
            raise ReplayError("The agent has content capture off, so its trials can't be sent to a judge.")
        # One loop for all trials, since a model's client may be tied to the first that it is used on.
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.trials = 0
        self._undecorated = {each.call.tool for each in script.reachable if not each.call.decorated} - {*setup.allow}
        if live := self._undecorated - tool_names:
            names = [preview(name, 60) for name in sorted(live)]
            raise ReplayError(
                f"Nothing was replayed, because {', '.join(names)} would really run: a replay can only answer for a "
                f"function that has @bs.tool. Add that, or pass {' '.join(f'--allow {name}' for name in names)}."
            )
        if around := script.tool_around_run():
            agent, tool = preview(run.identity.agent, 60), preview(around.call.tool, 60)
            raise ReplayError(
                f"Nothing was replayed, because the agent {agent} runs inside the tool {tool}, which a replay "
                f"answers for. Name {agent} with --agent, or pass --allow {tool}."
            )

    def unknown_tools(self) -> list[str]:
        named = {*self.setup.allow, *self.setup.stubs, *self.setup.any_arguments}
        return sorted(named - tool_names - {each.call.tool for each in self.script.results})

    def reads_from(self, endpoint: str) -> None:
        self.settings = replace(self.settings, url=traces_url(endpoint))

    def check_requests(self) -> None:
        """Raises ReplayError where a trial would."""
        for turn in self.script.turns:
            self._arguments(turn, self.agent.function)

    def original(self) -> list[RecordedRun]:
        """The last turn as it was recorded, judged as trials are."""
        return self._examined(self.script.again, len(self.script.again) - len(self.script.families[-1]))

    def play(self, changed: Mapping[Result, Call]) -> Played:
        self.trials += 1
        function, trial = self.agent.fresh(), Trial(self.settings, self.examiner, self.terms, changed)
        requests = [self._arguments(turn, function) for turn in self.script.turns]
        alarm, begun, crash = Alarm(self.setup.timeout), list[int](), list[Failure]()
        trial.on_ending = alarm.hurry

        def take_turns() -> None:
            for turn, (args, kwargs) in zip(self.script.turns, requests, strict=True):
                if trial.ending or crash:
                    return
                begun.append(len({each.identity for each in trial.envelopes}))
                try:
                    self._finish(function(*args, **kwargs))
                except (Exception, SystemExit) as error:
                    failure, expected = Failure(type(error).__name__, described(error)), turn.end and turn.end.failure
                    crash.extend([] if expected and expected.type == failure.type else [failure])

        with taking_over(trial):
            try:
                alarm.over(take_turns)
            except BaseException as error:
                if isinstance(error, TrialEnded) and not alarm.has_rung:
                    trial.end(Ending("it called a tool in another process, where no recording answers", "a tool"))
                if isinstance(error, KeyboardInterrupt) or not (trial.ending or alarm.has_rung or _is_cancelled(error)):
                    raise
                crash.append(Failure(type(error).__name__, ""))
            finally:
                trial.end(Ending(f"it took over {self.setup.timeout:g} s") if alarm.has_rung else None)
        runs = trial.runs()
        if not runs:
            why = Played([], False, set(), trial.ending, next(iter(crash), None)).stopped
            raise ReplayError(f"The agent started no run, because {why or 'it has neither @bs.agent nor instrument'}.")
        self._check_none_ran(runs)
        for each in runs if self.script.past else ():  # it may have named its conversation anew
            each.identity = replace(each.identity, conversation=self.script.run.identity.conversation)
        failure = None if trial.ending or not crash else trial.masked(crash[0])
        return Played(
            self._examined(runs, begun[-1]),
            len(begun) == len(requests),
            trial.answers.given,
            trial.ending,
            failure,
            lambda: self._examined([_with_recorded_results(each, changed) for each in runs], begun[-1]),
        )

    def close(self) -> None:
        _off_any_loop(self._loop.close)

    def _script(self, runs: Runs, run: Run, finding: Finding | None) -> Script:
        """The agent may be one that handed over to this run."""
        options, lineage = self.agent.options, runs.lineage(run)
        last = next((each for each in lineage if options and each.identity.agent == options.name), runs.asked)
        script = Script(runs, run, last, self.setup.turns, frozenset(self.setup.allow))
        cause = finding.cause if finding else None
        is_earlier = cause and any(
            each.identity.run_id == cause.run_id for each in script.again[: -len(script.families[-1])]
        )
        if self.setup.turns or self.setup.factory or is_earlier:
            return script
        # A function that remembers nothing needs no earlier turns, and one that does can't be made to forget them.
        return Script(runs, run, last, 1, script.allowed)

    def _check_none_ran(self, runs: list[Run]) -> None:
        """A tool that has got its decorator since can't be told from a plain function with a decorated namesake."""
        calls = (call for run in runs for step in run.steps for call in step.calls if call.answered)
        if ran := next((call.tool for call in calls if call.tool in self._undecorated and not call.decorated), None):
            name = preview(ran, 60)
            raise ReplayError(
                f"The replay was stopped, because {name} really ran: the agent calls another function than the "
                f"@bs.tool of that name. Decorate it too, or pass --allow {name}."
            )

    def _arguments(self, turn: Run, function: Function) -> tuple[tuple[Any, ...], dict[str, Any]]:
        earlier, objects = self.script.earlier_turns(turn), Objects(self.agent.home)
        return arguments_of(turn, earlier, function, self.agent.options, objects, self.setup.arguments)

    def _examined(self, runs: list[Run], first: int) -> list[RecordedRun]:
        if self.judge:
            runs = self.judge.judged(self.examiner, runs, runs[first:])
        else:
            runs = [replace(each, judgements=[]) for each in runs]
        return recorded(runs, self.examiner.examine(runs))[first:]

    def _finish(self, result: Any) -> None:
        """An agent that is a coroutine or a generator has only begun."""
        if inspect.isawaitable(result) or inspect.isasyncgen(result):
            context = contextvars.copy_context()
            result = _off_any_loop(lambda: self._loop.run(_awaited(result), context=context))
        for _ in result if inspect.isgenerator(result) else ():
            pass


@contextmanager
def opened(recording: Recording, setup: Setup) -> Iterator[tuple[Runs, TrialJudge | None]]:
    """The recording's runs, and the judge if one is named. It has read them by then, so its findings can be picked."""
    with judge_of(setup.judge) as judge:
        yield Runs(judge.completed(recording, setup.tuning) if judge else recording), judge


@contextmanager
def staged(setup: Setup, runs: Runs, run: Run, finding: Finding | None, judge: TrialJudge | None) -> Iterator[Stage]:
    """From before the agent is imported, no tool runs but those that are allowed."""
    end_threads_quietly()
    with (
        closing(Examiner(setup.tuning, setup.semantic)) as examiner,
        replaying(Offline(_process.settings(), frozenset(setup.allow))),
        closing(Stage(setup, runs, run, finding, examiner, judge)) as stage,
    ):
        yield stage


def _with_recorded_results(run: Run, changed: Mapping[Result, Call]) -> Run:
    def put_back(call: Call) -> Call:
        given = call.tool, call.result, call.failure
        old = next((each.call for each, new in changed.items() if (new.tool, new.result, new.failure) == given), call)
        return replace(call, result=old.result, failure=old.failure)

    return replace(run, steps=[replace(step, calls=list(map(put_back, step.calls))) for step in run.steps])


async def _awaited(result: Awaitable[Any] | AsyncGenerator[Any, Any]) -> Any:
    answer = await result if inspect.isawaitable(result) else result
    if inspect.isasyncgen(answer):
        async for _ in answer:
            pass
    return answer


def _off_any_loop(work: Callable[[], Any]) -> Any:
    """For a caller that is a coroutine itself, as in an async test or a notebook."""
    if not _is_under_asyncio():
        return work()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def _is_cancelled(error: BaseException) -> bool:
    return isinstance(error, asyncio.CancelledError)
