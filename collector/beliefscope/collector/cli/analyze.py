"""`beliefscope analyze`."""

import argparse
import io
import json
import sys
from dataclasses import asdict

from beliefscope.collector.cli.saved import SavedRuns, counted, printable
from beliefscope.collector.drift import analyze


def run(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    saved, total, drifted = SavedRuns(arguments.files, arguments.agent), 0, 0
    for each, _ in saved.read():
        [report] = analyze([each])
        total, drifted = total + 1, drifted + bool(report.drifted)
        if arguments.json:
            print(json.dumps(asdict(report)))
        elif report.findings:
            print(printable(f"{report.run_id} ({report.agent}, {counted(report.steps, 'step')})"))
            for finding in report.findings:
                print(printable(f"  {finding.kind} {finding.score:.2f}  {finding.summary}"))
    if total and not arguments.json:
        print(f"{drifted:,} of {counted(total, 'run')} drifted.")
    return saved.exit_code()
