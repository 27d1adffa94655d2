"""`beliefscope analyze`."""

import argparse
import io
import json
import sys
from collections.abc import Container, Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import groupby

from beliefscope.collector.cli.checked import Checked
from beliefscope.collector.cli.junit import Junit
from beliefscope.collector.cli.saved import SavedRuns
from beliefscope.collector.engine import Engine
from beliefscope.collector.formats import Problem
from beliefscope.collector.runs.telling import told
from beliefscope.schemas.report import Report
from beliefscope.schemas.text import counted, printable


def run(arguments: argparse.Namespace) -> int:
    saved, total, drifted = SavedRuns(arguments.files, arguments.agent, arguments.project), 0, 0
    junit = Junit(arguments.junit, arguments.files) if arguments.junit else None
    checked = Checked()
    for report in reports_on(saved, arguments):
        checked.add(report)
        if junit:
            junit.add(report)
        total, drifted = total + 1, drifted + bool(report.drifted)
        if arguments.json:
            print(json.dumps(asdict(report)))
        elif report.findings:
            print(printable(f"{report.run_id} ({report.agent}, {counted(report.steps, 'step')})"))
            for finding in report.findings:
                print(*map(printable, told(finding)), sep="\n")
    unchecked = checked.unchecked.total()
    if total and not arguments.json:
        print(*checked.lines(), sep="\n")
        left_out = f", and {unchecked:,} more could not be checked" if unchecked else ""
        verdicts = f"{drifted:,} of {counted(total - unchecked, 'run')} drifted{left_out}."
        print(verdicts if total > unchecked else f"{counted(total, 'run')} could not be checked.")
    if junit:
        junit.finish(saved.first_problems, saved.problems - len(saved.first_problems))
    return saved.exit_code() or int(arguments.fail_on_drift and drifted + unchecked > 0)


def reports_on(saved: SavedRuns, arguments: argparse.Namespace, only: Container[str] | None = None) -> Iterator[Report]:
    """`only` holds the ids that are wanted. What was left out of a verdict counts as one of the files' problems."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with closing(Engine(arguments.tuning, arguments.semantic)) as engine:
        if engine.models:
            engine.models.wait_until_loaded()
        for _, group in groupby((run for run, _ in saved.read()), lambda run: run.identity.context):
            # A run may be there both as a transcript and as spans.
            runs = list({run.identity.run_id: run for run in group}.values())
            wanted = {run.identity.run_id for run in runs if only is None or run.identity.run_id in only}
            for report in engine.analyze(runs) if wanted else ():
                if report.run_id in wanted:
                    for note in report.notes:
                        saved.report(Problem(f"run {report.run_id}", note.removesuffix(".")))
                    yield report
