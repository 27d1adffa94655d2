"""A run with what the engine has made of it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from beliefscope.collector.analysis.measures import measure
from beliefscope.collector.analysis.measures.changes import BeliefChange, changes_of
from beliefscope.collector.analysis.read.stated import with_stated_beliefs
from beliefscope.collector.store import Head
from beliefscope.schemas.measures import Measures
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Outcome, Run
from beliefscope.schemas.standing import BeliefPoint


@dataclass(slots=True)
class Analyzed:
    """`judge_reason` says why the judge hasn't read all of it, and is empty if it has."""

    head: Head
    run: Run
    outcome: Outcome | None
    report: Report
    points: Sequence[BeliefPoint] = ()
    judge_reason: str = "stored_earlier"
    _changes: list[BeliefChange] | None = None
    _measures: Measures | None = None

    @property
    def changes(self) -> list[BeliefChange]:
        self._changes = self._changes or changes_of(with_stated_beliefs(self.run), self.points)
        return self._changes

    @property
    def measures(self) -> Measures:
        try:
            self._measures = self._measures or measure(self.run, self._measured(), self.report, self.outcome)
        except Exception:  # which mustn't cost the run its verdict
            logging.getLogger("beliefscope").exception("Run %r could not be measured.", self.head.run_id)
            self._measures = Measures()
        return self._measures

    def _measured(self) -> list[BeliefChange]:
        """The beliefs that the judge named are left out, or a run would gain more for having been judged."""
        points = [each for each in self.points if each.tier != "judge"]
        return self.changes if len(points) == len(self.points) else changes_of(with_stated_beliefs(self.run), points)
