"""`beliefscope analyze`."""

import argparse
import io
import json
import sys
from collections.abc import Container, Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import groupby

from beliefscope.collector.cli.saved import SavedRuns, counted, printable
from beliefscope.collector.engine import Engine
from beliefscope.collector.formats import Problem
from beliefscope.schemas.report import Finding, Report
from beliefscope.schemas.text import preview


def run(arguments: argparse.Namespace) -> int:
    saved, total, drifted = SavedRuns(arguments.files, arguments.agent, arguments.project), 0, 0
    for report in reports_on(saved, arguments):
        total, drifted = total + 1, drifted + bool(report.drifted)
        if arguments.json:
            print(json.dumps(asdict(report)))
        elif report.findings:
            print(printable(f"{report.run_id} ({report.agent}, {counted(report.steps, 'step')})"))
            for finding in report.findings:
                print(*map(printable, _told(finding)), sep="\n")
    if total and not arguments.json:
        print(f"{drifted:,} of {counted(total, 'run')} drifted.")
    return saved.exit_code()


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


def _told(finding: Finding) -> Iterator[str]:
    yield f"  {finding.kind} {finding.score:.2f}  {finding.summary}"
    if cause := finding.cause:
        yield f"    Cause: {cause.tool}, step {cause.step}. {cause.why}"
    if finding.contaminated:
        reached = ", ".join(f"{each.name} (step {each.step})" for each in finding.contaminated)
        yield f"    Reached: {preview(reached, 200)}"
    if recovered := finding.recovered:
        yield f"    Recovered at step {recovered.step}: {recovered.how}."
