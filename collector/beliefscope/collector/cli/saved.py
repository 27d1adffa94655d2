"""The runs in the files that a command was given."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from beliefscope.collector.errors import Refusal
from beliefscope.collector.formats import Problem, read_runs
from beliefscope.collector.formats.transcript import DEFAULT_AGENT
from beliefscope.schemas.belief import Json
from beliefscope.schemas.run import DEFAULT_PROJECT, Run
from beliefscope.schemas.wire import encodable, fitted

if TYPE_CHECKING:
    from beliefscope.collector.runs.saved_spans import SavedSpans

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
        self._project = fitted(encodable(project or os.environ.get("BELIEFSCOPE_PROJECT") or ""))
        self._spans: SavedSpans | None = None

    def read(self, progress: Callable[[int], object] = int) -> Iterator[tuple[Run, str]]:
        """`progress` is told how many bytes of all the files have been read."""
        seen: dict[str, str] = {}
        done = 0

        def advance(position: int) -> None:
            progress(done + position)

        for path in self._paths:
            for item in read_runs(path, advance, self._keep_spans):
                if isinstance(item, Problem):
                    self.report(item)
                    continue
                run, fingerprint = item
                agent = self._agent if run.identity.agent == DEFAULT_AGENT else run.identity.agent
                run.identity = replace(run.identity, agent=agent, project=self._project or DEFAULT_PROJECT)
                if seen.setdefault(run.identity.run_id, fingerprint) == fingerprint:
                    yield run, fingerprint
                else:
                    self.report(Problem(str(path), f"a second, different run has the id {run.identity.run_id!r}"))
            done += size_of(path)
        if self._spans:
            runs = list(self._spans.runs())
            if not runs and not self.problems:
                self.report(Problem(", ".join(map(str, self._paths)), "none of its spans is in Beliefscope's format"))
            for run, fingerprint in runs:
                run.identity = replace(run.identity, project=self._project or run.identity.project)
                yield run, fingerprint

    def _keep_spans(self, record: Json) -> None:
        try:
            from beliefscope.collector.runs.saved_spans import SavedSpans
        except ImportError:
            raise Refusal(
                "Reading spans needs the server extra; in the checkout, run: pip install '.[server]'"
            ) from None
        self._spans = self._spans or SavedSpans()
        self._spans.add(record)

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
