"""The judge of `analyze` and `eval`: a live model or batch files, with the answers kept on disk."""

import argparse
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.pool import AsyncResult, ThreadPool

from beliefscope.collector.analysis import Examined
from beliefscope.collector.analysis.judge import Question, Transcript
from beliefscope.collector.cli.judge_flags import tokens_a_day
from beliefscope.collector.cli.saved import SavedRuns
from beliefscope.collector.engine import Engine
from beliefscope.collector.errors import Refusal
from beliefscope.collector.formats.sources import STANDARD_INPUT
from beliefscope.collector.models.budget import Budget
from beliefscope.collector.models.client import Client
from beliefscope.collector.models.errors import Rejected
from beliefscope.collector.models.judge.batch import MISSING, BatchRequests, BatchResults
from beliefscope.collector.models.judge.cache import JudgeCache
from beliefscope.collector.models.judge.patient import PatientJudge, Stopped
from beliefscope.collector.models.judge.selection import why_skipped
from beliefscope.collector.models.judge.settings import JudgeSettings
from beliefscope.schemas.judgement import Judgement
from beliefscope.schemas.judging import WHY_UNJUDGED
from beliefscope.schemas.report import JudgeReport, Report
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import counted, printable

_AT_ONCE = 4


@dataclass(slots=True)
class _Group:
    """Runs that share evidence. `skipped` and `failed` say, by run, why it wasn't judged."""

    runs: list[Run]
    wanted: set[str]
    examined: Examined
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, Rejected] = field(default_factory=dict)
    has_news: bool = False


class FileJudge:
    def __init__(self, settings: JudgeSettings, arguments: argparse.Namespace, saved: SavedRuns) -> None:
        self._settings, self._saved = settings, saved
        out, results = arguments.judge_batch_out, arguments.judge_batch_in or []
        if out == STANDARD_INPUT:
            raise Refusal("--judge-batch-out takes the name of a file.")
        if missing := [each for each in results if each != STANDARD_INPUT and not each.exists()]:
            raise Refusal(f"There is no {missing[0]}, which --judge-batch-in names.")
        with ExitStack() as stack:
            self._cache = stack.enter_context(closing(JudgeCache(arguments.judge_cache)))
            self._results = BatchResults(results, settings.model, saved.report) if results else None
            self._requests = stack.enter_context(closing(BatchRequests(out, settings.model))) if out else None
            self._live = None
            if settings.endpoint:
                client = Client(settings.endpoint, Budget(self._cache, cap := tokens_a_day(arguments)))
                self._live = stack.enter_context(closing(PatientJudge(client, cap, _warn)))
                # Its threads are daemons, so Ctrl+C doesn't wait minutes for the answers that are on their way.
                self._threads = stack.enter_context(ThreadPool(_AT_ONCE))
            self.close = stack.pop_all().close
        self._new: set[str] = set()
        self._stored = 0
        self._stopped = Counter[str]()

    def judged(
        self, engine: Engine, groups: Iterable[tuple[list[Run], set[str]]]
    ) -> Iterator[tuple[list[Run], list[Report]]]:
        """Yield the wanted runs of each group with their reports, in order. A few groups are asked about at once."""
        waiting = deque[tuple[_Group, AsyncResult[None] | None]]()
        for runs, wanted in groups:
            waiting.append(self._begin(engine, runs, wanted))
            while waiting and (len(waiting) > 4 * _AT_ONCE or not waiting[0][1] or waiting[0][1].ready()):
                yield self._finish(engine, *waiting.popleft())
        while waiting:
            yield self._finish(engine, *waiting.popleft())
        self._conclude()

    def _begin(self, engine: Engine, runs: list[Run], wanted: set[str]) -> tuple[_Group, AsyncResult[None] | None]:
        stored = {run_id: self._cache.judgements(run_id, self._settings.model) for run_id in wanted}
        for run in runs:  # results come before what is stored, and are read against the rules' findings alone
            run.judgements = [] if self._results else stored.get(run.identity.run_id, [])
        group, due = _Group(runs, wanted, engine.examine(runs)), list[Run]()
        for run, report in zip(runs, group.examined.reports, strict=True):
            if report.run_id in wanted and not (report.judge and report.judge.status == "judged"):
                if skip := why_skipped(self._settings, run, run.end.outcome if run.end else None, report):
                    group.skipped[report.run_id] = WHY_UNJUDGED[skip]
                due += [run] * bool(not skip or self._results)
        if not due:
            return group, None
        transcript = Transcript(runs, group.examined, tuning=engine.tuning(runs[0].identity.project))
        if self._live:
            return group, self._threads.apply_async(self._ask, (self._live, group, transcript, due))
        for run in due:
            self._through_files(group, transcript, run, stored[run.identity.run_id])
        return group, None

    def _ask(self, live: PatientJudge, group: _Group, transcript: Transcript, runs: Sequence[Run]) -> None:
        for run in runs:
            for question in self._questions(transcript, run):
                try:
                    live.ask(question, partial(self._keep, group, run))
                except Rejected as reason:
                    group.failed.setdefault(question.run_id, reason)

    def _through_files(self, group: _Group, transcript: Transcript, run: Run, stored: list[Judgement]) -> None:
        run_id, results = run.identity.run_id, self._results
        if results:
            answered = [each for each in self._questions(transcript, run) if each in results]
            run.judgements = [each for each in stored if all(each.id != one.id for one in answered)]
            group.has_news |= bool(run.judgements)
            # An earlier round may have left a part of the run, which was then asked about by itself.
            for question in [*answered, *(each for each in self._questions(transcript, run) if each in results)]:
                if all(each.id != question.id for each in run.judgements):
                    try:
                        self._keep(group, run, results.judgement(question))
                    except Rejected as reason:
                        group.failed.setdefault(run_id, reason)
        for question in self._questions(transcript, run) if run_id not in group.skipped else ():
            if results:
                group.failed.setdefault(run_id, Rejected(MISSING))
            if self._requests is not None:
                self._requests.add(question)

    def _questions(self, transcript: Transcript, run: Run) -> list[Question]:
        return transcript.questions(run.identity.run_id, self._settings.window_tokens)

    def _keep(self, group: _Group, run: Run, judgement: Judgement) -> None:
        self._cache.add(run.identity.run_id, judgement)
        self._new.add(judgement.id)
        run.judgements, group.has_news = [*run.judgements, judgement], True

    def _finish(self, engine: Engine, group: _Group, asked: AsyncResult[None] | None) -> tuple[list[Run], list[Report]]:
        if asked:
            asked.get()
        reports = engine.analyze(group.runs) if group.has_news else group.examined.reports
        for run, report in zip(group.runs, reports, strict=True):
            judge, failure = (
                report.judge or JudgeReport("unjudged", self._settings.model),
                group.failed.get(report.run_id),
            )
            self._stored += bool(report.judge) and not any(each.id in self._new for each in run.judgements)
            if report.run_id in group.wanted and judge.status != "judged":
                reason = str(failure or group.skipped.get(report.run_id, WHY_UNJUDGED["empty"]))
                report.judge = replace(judge, reason=reason)
                if failure:
                    self._name(report, failure)
        return group.runs, reports

    def _name(self, report: Report, failure: Rejected) -> None:
        """Trouble that holds for all is told once."""
        self._saved.has_failed = True
        if isinstance(failure, Stopped):
            self._stopped[str(failure)] += 1
        else:
            how = "only in part" if report.judge and report.judge.status == "partly" else "not"
            _warn(f"Run {report.run_id} was {how} judged, because {failure}.")

    def _conclude(self) -> None:
        for reason, count in self._stopped.items():
            _warn(f"The judge left out {counted(count, 'run')}, because {reason}.")
        if self._stored:
            _warn(
                f"The judge's answers for {counted(self._stored, 'run')} were kept from before, in {self._cache.path}."
            )
        if self._results and (unused := len(self._results.unused)):
            _warn(f"Passed over {counted(unused, 'result')} for other runs, or for another --judge-window.")
        if (requests := self._requests) is not None:
            size, paths = f"{requests.size // 4:,} tokens", ", ".join(map(str, requests.paths))
            _warn(f"Wrote {counted(len(requests), 'request')} to {paths}" + f", of about {size}" * bool(requests) + ".")


def _warn(sentence: str) -> None:
    print(printable(sentence), file=sys.stderr)
