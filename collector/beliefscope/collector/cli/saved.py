"""The runs in the files that a command was given."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from beliefscope.collector.formats import Problem, read_runs
from beliefscope.collector.formats.transcript import DEFAULT_AGENT
from beliefscope.schemas.run import DEFAULT_PROJECT, Run
from beliefscope.schemas.wire import encodable, fitted

_MAX_PROBLEMS_SHOWN = 20


def printable(text: str) -> str:
    """Agents' text must not drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class SavedRuns:
    """Reports what can't be read, and goes on with the rest."""

    def __init__(
        self, paths: list[Path], agent: str | None, project: str | None, say: Callable[..., object] = print
    ) -> None:
        self.problems = 0
        self._paths, self._say = paths, say
        self._agent = fitted(encodable(agent or DEFAULT_AGENT))
        self._project = fitted(encodable(project or os.environ.get("BELIEFSCOPE_PROJECT") or DEFAULT_PROJECT))

    def read(self, progress: Callable[[int], object] = int) -> Iterator[tuple[Run, str]]:
        """`progress` is told how many bytes of all the files have been read."""
        seen: dict[str, str] = {}
        done = 0

        def advance(position: int) -> None:
            progress(done + position)

        for path in self._paths:
            for item in read_runs(path, advance):
                if isinstance(item, Problem):
                    self.report(item)
                    continue
                run, fingerprint = item
                agent = self._agent if run.identity.agent == DEFAULT_AGENT else run.identity.agent
                run.identity = replace(run.identity, agent=agent, project=self._project)
                if seen.setdefault(run.identity.run_id, fingerprint) == fingerprint:
                    yield run, fingerprint
                else:
                    self.report(Problem(str(path), f"a second, different run has the id {run.identity.run_id!r}"))
            done += size_of(path)

    def report(self, problem: Problem) -> None:
        self.problems += 1
        if self.problems <= _MAX_PROBLEMS_SHOWN:
            self._say(printable(str(problem)), file=sys.stderr)

    def exit_code(self) -> int:
        if self.problems > _MAX_PROBLEMS_SHOWN:
            print(f"And {counted(self.problems - _MAX_PROBLEMS_SHOWN, 'more problem')}.", file=sys.stderr)
        return 1 if self.problems else 0


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
