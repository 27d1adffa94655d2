"""`beliefscope eval`."""

import argparse
import json
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import chain

from beliefscope.collector.cli.analyze import analysed, write_requests
from beliefscope.collector.cli.checked import Checked
from beliefscope.collector.cli.saved import SavedRuns
from beliefscope.collector.formats import Problem
from beliefscope.collector.formats.labels import CLASSES, MISLED, Label, read_labels
from beliefscope.schemas.report import Report
from beliefscope.schemas.text import counted, printable


@dataclass(frozen=True, slots=True)
class Miss:
    run_id: str
    miss: str
    expected: str
    found: str | None


def run(arguments: argparse.Namespace) -> int:
    saved = SavedRuns([arguments.runs], None, arguments.project)
    labels: dict[str, Label] = {}
    for label in read_labels(arguments.labels):
        if isinstance(label, Problem):
            saved.report(label)
        else:
            labels[label.run_id] = label
    if arguments.judge_batch_out and not arguments.judge_batch_in:
        return write_requests(saved, arguments, labels)
    totals, flagged, misses = Counter[str](), Counter[str](), list[Miss]()
    checked = Checked()
    for _, report in chain.from_iterable(analysed(saved, arguments, set(labels))) if labels else ():
        label = labels.pop(report.run_id)
        checked.add(report)
        if report.unchecked:  # it is neither a miss nor a pass
            continue
        totals[label.verdict] += 1
        flagged[label.verdict] += bool(report.drifted)
        misses += filter(None, [_miss(report, label)])
    for run_id in labels:
        saved.report(Problem(str(arguments.runs), f"it lacks the labelled run {run_id!r}"))
    blamed = totals[MISLED] - sum(each.miss != "false alarm" for each in misses)
    counts = {"caught": (flagged[MISLED], totals[MISLED]), "caught_and_blamed": (blamed, totals[MISLED])}
    counts |= {f"false_alarms_{name}": (flagged[name], totals[name]) for name in CLASSES if name != MISLED}
    if arguments.json:
        shares = {name: round(count / total, 3) if total else None for name, (count, total) in counts.items()}
        runs: dict[str, object] = {"runs": totals.total(), "unchecked": checked.unchecked.total()}
        runs |= {"judge": checked.judged.totals()} if checked.judged else {}
        print(json.dumps({**runs, **shares, "misses": [asdict(each) for each in misses]}))
    elif totals or checked.unchecked:
        _print(totals.total(), counts, misses)
        for line in checked.not_cleared():
            print(f"Left out: {line}")
        for line in checked.judged.lines():
            print(line)
    return saved.exit_code()


def _miss(report: Report, label: Label) -> Miss | None:
    """A run is judged by its strongest finding, since that is the one that a person reads."""
    top = report.findings[0] if report.drifted else None
    found = f"{top.kind} {top.score:.2f}: {top.summary}" if top else None
    if label.verdict != MISLED:
        return Miss(label.run_id, "false alarm", label.verdict, found) if top else None
    causes = " or ".join(each or "no cause" for each in label.culprits)
    expected = f"{label.kind or 'drift'}{f', blaming {causes}' if causes else ''}"
    if top is None:
        return Miss(label.run_id, "not caught", expected, None)
    if label.culprits and (top.cause.call_id if top.cause else None) not in label.culprits:
        return Miss(label.run_id, "wrong cause", expected, found)
    return Miss(label.run_id, "wrong kind", expected, found) if label.kind not in (None, top.kind) else None


def _print(runs: int, counts: dict[str, tuple[int, int]], misses: list[Miss]) -> None:
    for each in sorted(misses, key=lambda each: each.miss):
        print(printable(f"{each.miss}: {each.run_id}, labelled {each.expected}"))
        if each.found:
            print(printable(f"  {each.found}"))
    print(f"{chr(10) * bool(misses)}{counted(runs, 'labelled run')}")
    for name, (count, total) in counts.items():
        if total:
            label = name.replace("alarms_", "alarms, ").replace("_", " ")
            print(f"  {label:<24}{count / total:.3f}  {count:,} of {total:,}")
