"""`beliefscope analyze`."""

import argparse
import io
import json
import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import groupby

from beliefscope.collector.cli.checked import Checked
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
    junit = Junit(arguments.junit, arguments.files) if arguments.junit else None
    checked, handed = Checked(), 0
    for report in _with_handovers(analysed(saved, arguments)):
        checked.add(report)
        if junit:
            junit.add(report)
        total, drifted = total + 1, drifted + report.drifted_itself
        handed += bool(report.drifted) and not report.drifted_itself
        if arguments.json:
            print(json.dumps(asdict(report)))
        elif report.findings or report.drifted:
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
    with closing(Engine(arguments.tuning, arguments.semantic)) as engine:
        if engine.models:
            engine.models.wait_until_loaded()
        for _, group in groupby((run for run, _ in saved.read()), lambda run: run.identity.context):
            # A run may be there both as a transcript and as spans.
            runs = list({run.identity.run_id: run for run in group}.values())
            wanted = {run.identity.run_id for run in runs if only is None or run.identity.run_id in only}
            pairs = zip(runs, engine.analyze(runs), strict=True) if wanted else ()
            judged = [(run, report) for run, report in pairs if report.run_id in wanted]
            for _, report in judged:
                for note in report.notes:
                    saved.report(Problem(f"run {report.run_id}", note.removesuffix(".")))
            yield judged
