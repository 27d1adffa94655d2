"""The runs in the files that a command was given."""

import os
import sqlite3
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from beliefscope.collector.errors import Refusal
from beliefscope.collector.formats import Problem
from beliefscope.collector.formats.files import Reader
from beliefscope.collector.formats.scratch import scratch
from beliefscope.collector.formats.sources import STANDARD_INPUT, Source, sources_of
from beliefscope.collector.formats.transcript import DEFAULT_AGENT
from beliefscope.schemas.belief import Json
from beliefscope.schemas.masking import Masker, masked_run
from beliefscope.schemas.run import DEFAULT_PROJECT, Run
from beliefscope.schemas.text import counted, printable
from beliefscope.schemas.wire import encodable, fitted

if TYPE_CHECKING:
    from beliefscope.collector.runs.saved_spans import SavedSpans

_MAX_PROBLEMS_SHOWN = 20
_NEEDS_SERVER = "reading spans needs the server extra; in the checkout, run: pip install '.[server]'"


class SavedRuns:
    """Reports what can't be read, and goes on with the rest."""

    def __init__(
        self,
        paths: list[Path],
        agent: str | None,
        project: str | None,
        say: Callable[..., object] = print,
        is_all: bool = True,
    ) -> None:
        self.problems, self.has_failed = 0, False
        self.first_problems: list[Problem] = []
        self._paths, self._say, self._is_all = paths, say, is_all
        self._agent = fitted(encodable(agent or DEFAULT_AGENT))
        self._project = fitted(encodable(project or os.environ.get("BELIEFSCOPE_PROJECT") or ""))
        self._spans: SavedSpans | None = None
        self._masker = Masker(os.environ.get("BELIEFSCOPE_MASK_KEY"))

    def size(self) -> int | None:
        """In bytes, unless some come through a pipe."""
        if any(path == STANDARD_INPUT or path.is_fifo() for path in self._paths):
            return None
        return sum(source.size() for path in self._paths for source in sources_of(path))

    def read(self, progress: Callable[[int], object] = int) -> Iterator[tuple[Run, str]]:
        """Each run once, with its secrets masked. `progress` is told how many bytes of all the files have been read."""
        reader = Reader(progress, self._keep_spans)
        try:
            found = yield from self._transcripts(reader)
            if self._spans:
                with closing(self._spans):
                    found += yield from self._runs_in_spans(self._spans)
                if self._spans.has_left_out:
                    self._say("Left out the spans of agents that the SDK records itself.", file=sys.stderr)
                elif not found and not self.problems:
                    self.report(Problem(self._names(), "none of its spans is an agent's"))
        except sqlite3.OperationalError as error:
            raise Refusal(f"The temporary folder can't be used ({error}); set TMPDIR to one with room.") from None
        if reader.skipped:
            note = f"Skipped {counted(reader.skipped, 'file')} with no runs, such as {reader.first_skipped}."
            self._say(printable(note), file=sys.stderr)

    def _transcripts(self, reader: Reader) -> Generator[tuple[Run, str], None, int]:
        count = 0
        with closing(scratch("CREATE TABLE seen (id TEXT PRIMARY KEY, fingerprint TEXT) WITHOUT ROWID")) as seen:
            for item in reader.runs(self._paths):
                if isinstance(item, Problem):
                    self.report(item)
                    continue
                where, run, fingerprint = item
                key = run.identity.run_id, fingerprint
                if seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", key).rowcount:
                    agent = self._agent if run.identity.agent == DEFAULT_AGENT else run.identity.agent
                    run.identity = replace(run.identity, agent=agent, project=self._project or DEFAULT_PROJECT)
                    count += 1
                    yield masked_run(run, self._masker), fingerprint
                elif not seen.execute("SELECT 1 FROM seen WHERE id = ? AND fingerprint = ?", key).fetchone():
                    self.report(Problem(where, f"a second, different run has the id {run.identity.run_id!r}"))
        return count

    def _runs_in_spans(self, spans: "SavedSpans") -> Generator[tuple[Run, str], None, int]:
        count = 0
        for item in spans.runs():
            if isinstance(item, Problem):
                self.report(item)
                continue
            item[0].identity = replace(item[0].identity, project=self._project or item[0].identity.project)
            count += 1
            yield masked_run(item[0], self._masker), item[1]
        return count

    def _keep_spans(self, record: Json) -> None:
        if self._spans is None:
            try:
                from beliefscope.collector.runs.saved_spans import SavedSpans
            except ImportError:
                raise ValueError(_NEEDS_SERVER) from None
            self._spans = SavedSpans(self._masker, self._is_all)
        self._spans.add(record)

    def _names(self) -> str:
        return ", ".join(str(Source(path)) for path in self._paths)

    def report(self, problem: Problem) -> None:
        self.problems += 1
        problem = replace(problem, reason=self._masker.text(problem.reason))
        if self.problems <= _MAX_PROBLEMS_SHOWN:
            self.first_problems.append(problem)
            self._say(printable(str(problem)), file=sys.stderr)

    def exit_code(self) -> int:
        if self.problems > _MAX_PROBLEMS_SHOWN:
            print(f"And {counted(self.problems - _MAX_PROBLEMS_SHOWN, 'more problem')}.", file=sys.stderr)
        return 1 if self.problems or self.has_failed else 0
