"""The runs that a test makes."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from datetime import UTC, datetime

from beliefscope.schemas.belief import Belief, BeliefKind, kind_of
from beliefscope.schemas.diff import Add, Update
from beliefscope.schemas.ledger import LastingBelief, Voice
from beliefscope.schemas.text import counted
from beliefscope.sdk import _process
from beliefscope.sdk._capture import Capture
from beliefscope.sdk._offline import taking_over
from beliefscope.sdk._recorder import Recorder
from beliefscope.sdk._statements import as_key
from beliefscope.testing._examiner import Examiner
from beliefscope.testing._memory import InMemory, as_recalled
from beliefscope.testing._recorded import RecordedRun, recorded, require

_VOICES: dict[str | None, Voice] = {"user": "user", "system": "system", None: "agent"}


class _Remembering(InMemory):
    """In place of the ledger's rule, the latest claim wins."""

    def __init__(self, examiner: Examiner) -> None:
        super().__init__(_process.settings(), examiner)
        self.given: dict[str, dict[str, Belief]] = {}

    def recall(self, subject: str, run: Recorder | None, kind: BeliefKind | None) -> list[LastingBelief]:
        held, now = dict(self.given.get(subject, {})), datetime.now(UTC)
        runs = self.runs(each for going in self.open_runs() for each in going.unclosed())
        steps = (step for each in runs if each.identity.subject == subject for step in each.steps)
        for step in sorted(steps, key=lambda step: step.ended):
            for key in step.lasting_retractions:
                held = {name: each for name, each in held.items() if not f"{name}.".startswith(f"{key}.")}
            stated = (change.belief for change in step.diff if isinstance(change, Add | Update))
            held |= {each.key: each for each in stated if each.lasting}
        return [
            as_recalled(deepcopy(each), _VOICES.get(each.source, "tool"))
            for _, each in sorted(held.items())
            if kind in (None, each.kind)
            and (each.expires_at is None or each.expires_at > now)
            and (each.scope is None or (run and run.identity.agent in each.scope))
        ]


class Captured:
    """The runs made so far. They can still be read after the capture has ended."""

    def __init__(self, memory: _Remembering) -> None:
        self._memory, self._runs, self._read = memory, list[RecordedRun](), 0

    @property
    def runs(self) -> list[RecordedRun]:
        """In order of starting, those that were handed over to among them."""
        going = [each for run in self._memory.open_runs() for each in run.unclosed()]
        if going or self._read != len(self._memory.envelopes):
            self._read = len(self._memory.envelopes)
            runs = self._memory.runs(going)
            self._runs = recorded(runs, self._memory.examiner.examine(runs))
        return list(self._runs)

    @property
    def run(self) -> RecordedRun:
        """The latest run that was no hand-over."""
        __tracebackhide__ = True
        return self._outermost()[-1]

    def assert_no_drift(self) -> None:
        """In any of the runs. It fails too if there is none."""
        __tracebackhide__ = True
        runs = self._outermost()
        stories = [story for run in runs if (story := run._drift())]
        unjudged = " or could not be checked" * any(run.report.unchecked for run in self.runs)
        heading = [f"{len(stories)} of {counted(len(runs), 'run')} drifted{unjudged}."] * (len(runs) > 1)
        require(not stories, "\n\n".join(heading + stories))

    def assert_belief(self, key: str, value: object, *, step: int | None = None) -> None:
        """Of the latest run."""
        __tracebackhide__ = True
        self.run.assert_belief(key, value, step=step)

    def remember(self, subject: object, key: str, value: object) -> None:
        """Give a subject a lasting belief for the agent to recall, as if the user had said it."""
        belief = Belief(key, Capture().value(value), kind_of(key), source="user", lasting=True)
        self._memory.given.setdefault(as_key(subject), {})[key] = belief

    def _outermost(self) -> list[RecordedRun]:
        __tracebackhide__ = True
        runs = [run for run in self.runs if not run._run.identity.parent_run_id]
        require(bool(runs), "No run was captured. Is the agent decorated, and was it called in this process?")
        return runs


@contextmanager
def capture(*, tuning: str | os.PathLike[str] | None = None, semantic: bool = False) -> Iterator[Captured]:
    """Keep the runs that start inside the block, on any thread, in memory. Tools really run, and nothing is sent."""
    with closing(Examiner(tuning, semantic)) as examiner:
        captured = Captured(memory := _Remembering(examiner))
        with taking_over(memory):
            yield captured
        if semantic:
            captured.runs  # noqa: B018, since the models are about to be closed
