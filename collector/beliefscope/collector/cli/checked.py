"""What was checked in many runs, for the end of a command's output."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields

from beliefscope.collector.cli.judged import JudgedRuns
from beliefscope.schemas.coverage import WHY_UNCHECKED, Coverage, Unchecked
from beliefscope.schemas.report import Report
from beliefscope.schemas.text import counted, printable

_COUNTS = [each.name for each in fields(Coverage) if each.type is int]
_NAMED = 3


class Checked:
    def __init__(self) -> None:
        self.unchecked, self.judged = Counter[Unchecked](), JudgedRuns()
        self._total, self._runs = Coverage(), 0
        self._skipped = Counter[str]()
        self._examples: dict[Unchecked, list[str]] = {}

    def add(self, report: Report) -> None:
        for name in _COUNTS if report.coverage.unchecked != "content_off" else ():
            setattr(self._total, name, getattr(self._total, name) + getattr(report.coverage, name))
        self._runs += 1
        self.judged.add(report)
        self._skipped.update(each.sentence for each in report.coverage.skipped)
        if reason := report.unchecked:
            self.unchecked[reason] += 1
            self._examples[reason] = [*self._examples.get(reason, ()), report.run_id][:_NAMED]

    def lines(self) -> Iterator[str]:
        yield self._total.sentence
        for sentence, runs in self._skipped.most_common():
            yield sentence if runs == self._runs else f"{sentence.removesuffix('.')} ({counted(runs, 'run')})."
        yield from self.not_cleared()
        yield from self.judged.lines()

    def not_cleared(self) -> Iterator[str]:
        for reason, runs in self.unchecked.most_common():
            named = ", ".join(self._examples[reason]) + f" and {runs - _NAMED:,} more" * (runs > _NAMED)
            yield printable(f"{counted(runs, 'run')} can't be cleared, because {WHY_UNCHECKED[reason]}: {named}.")
