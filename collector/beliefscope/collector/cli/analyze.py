"""`beliefscope analyze`."""

import argparse
import io
import json
import sys
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from itertools import groupby

from beliefscope.collector.cli.checked import Checked
from beliefscope.collector.cli.judge_flags import judge_settings
from beliefscope.collector.cli.judging import FileJudge
from beliefscope.collector.cli.junit import Junit
from beliefscope.collector.cli.saved import SavedRuns
from beliefscope.collector.engine import Engine
from beliefscope.collector.formats import Problem
from beliefscope.collector.runs.handovers import (
    by_ancestor,
    drifted_handovers,
    parents_of,
    told_together,
    with_handovers,
)
from beliefscope.collector.runs.telling import told_in_full
from beliefscope.schemas.report import Report
from beliefscope.schemas.run import Identity, Run
from beliefscope.schemas.text import counted, printable


def run(arguments: argparse.Namespace) -> int:
    saved, total, drifted = SavedRuns(arguments.files, arguments.agent, arguments.project), 0, 0
    if arguments.judge_batch_out and not arguments.judge_batch_in:
        return write_requests(saved, arguments)
    junit = Junit(arguments.junit, [*arguments.files, *(arguments.judge_batch_in or ())]) if arguments.junit else None
    checked, handed = Checked(), 0
    for report in _with_handovers(analysed(saved, arguments)):
        checked.add(report)
        if junit:
            junit.add(report)
        total, drifted = total + 1, drifted + report.drifted_itself
        handed += bool(report.drifted) and not report.drifted_itself
        if arguments.json:
            print(json.dumps(asdict(report)))
        elif report.findings or report.drifted or (report.judge and report.judge.cleared):
            print(printable(f"{report.run_id} ({report.agent}, {counted(report.steps, 'step')})"))
            print(*map(printable, told_in_full(report)), sep="\n")
    unchecked = checked.unchecked.total()
    if total and not arguments.json:
        print(*checked.lines(), sep="\n")
        left_out = f", and {unchecked:,} more could not be checked" if unchecked else ""
        verdicts = f"{drifted:,} of {counted(total - unchecked, 'run')} drifted{left_out}."
        verdicts += f" {counted(handed, 'run')} drifted only in a hand-over." * bool(handed)
        print(verdicts if total > unchecked else f"{counted(total, 'run')} could not be checked.")
    if junit:
        junit.finish(saved.first_problems, saved.problems - len(saved.first_problems))
    return saved.exit_code() or int(arguments.fail_on_drift and drifted + unchecked > 0)


def _with_handovers(groups: Iterable[list[tuple[Run, Report]]]) -> Iterator[Report]:
    """Runs that hand over to another conversation come last, when that has been analysed too."""
    parents, drifted, waiting = dict[str, str | None](), list[tuple[Identity, Report]](), list[Report]()
    for group in groups:
        runs, reports = [run for run, _ in group], [report for _, report in group]
        parents |= parents_of(runs)
        drifted += [(run.identity, report) for run, report in group if report.drifted and run.identity.parent_run_id]
        children = {call.child_run_id for run in runs for step in run.steps for call in step.calls}
        if children <= {None, *(report.run_id for report in reports)}:
            yield from told_together(runs, reports)
        else:
            waiting += reports
    below = by_ancestor(drifted_handovers(drifted, parents))
    yield from (with_handovers(report, below[report.run_id]) for report in waiting)


def analysed(
    saved: SavedRuns, arguments: argparse.Namespace, only: Container[str] | None = None
) -> Iterator[list[tuple[Run, Report]]]:
    """The runs that share evidence, each with the report on itself alone. `only` holds the ids that are wanted.

    What was left out of a verdict counts as one of the files' problems.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with ExitStack() as stack:
        engine = stack.enter_context(closing(Engine(arguments.tuning, arguments.semantic)))
        settings = judge_settings(arguments)
        judge = stack.enter_context(closing(FileJudge(settings, arguments, saved))) if settings else None
        if engine.models:
            engine.models.wait_until_loaded()
        groups = _groups(saved, only)
        for runs, reports in (
            judge.judged(engine, groups) if judge else ((each, engine.analyze(each)) for each, _ in groups)
        ):
            pairs = [pair for pair in zip(runs, reports, strict=True) if only is None or pair[1].run_id in only]
            for _, report in pairs:
                for note in report.notes:
                    saved.report(Problem(f"run {report.run_id}", note.removesuffix(".")))
            yield pairs


def write_requests(saved: SavedRuns, arguments: argparse.Namespace, only: Container[str] | None = None) -> int:
    """For `--judge-batch-out` by itself. The report comes with the results."""
    deque(analysed(saved, arguments, only), maxlen=0)
    return saved.exit_code()


def _groups(saved: SavedRuns, only: Container[str] | None) -> Iterator[tuple[list[Run], set[str]]]:
    for _, group in groupby((run for run, _ in saved.read()), lambda run: run.identity.context):
        # A run may be there both as a transcript and as spans.
        runs = {run.identity.run_id: run for run in group}
        if wanted := {run_id for run_id in runs if only is None or run_id in only}:
            yield list(runs.values()), wanted
