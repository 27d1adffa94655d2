"""What replays have found about a run, and their trials as runs that can be opened."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.runs.windows import Window
from beliefscope.collector.store import Head, StoredSpan
from beliefscope.collector.store.replays import TrialRow
from beliefscope.schemas.attributes import RUN_ID
from beliefscope.schemas.replay import Arm, Replay, TrialOf
from beliefscope.schemas.report import Finding, Report
from beliefscope.schemas.run import Run
from beliefscope.schemas.text import request_preview


def with_replays(report: Report, replays: Sequence[Replay]) -> Report:
    """`replays` come newest first. One that failed for some mishap doesn't hide an earlier one that told."""

    def verdict_on(finding: Finding) -> Replay | None:
        own = [each for each in replays if each.finding_id == finding.id and _tests_cause(each, finding)]
        return min(own, key=lambda each: each.verdict == "inconclusive", default=None)

    return replace(report, findings=[replace(each, replay=verdict_on(each)) for each in report.findings])


def _tests_cause(replay: Replay, finding: Finding) -> bool:
    """To clear a result that was never blamed, or to find another one, says nothing about the finding's cause."""
    if replay.method != "search":
        return replay.method == "cause"
    cause = finding.cause
    return cause is None or finding.ambiguous or any(each.call_id == cause.call_id for each in replay.suspects)


class StoredTrial:
    """A trial's run, and those that it handed over to."""

    def __init__(self, row: TrialRow) -> None:
        self.of, spans = TrialOf(row.run_id, cast(Arm, row.arm)), defaultdict[str, list[StoredSpan]](list)
        for number, span in enumerate(json.loads(row.spans)):
            run_id, error = span["attributes"][RUN_ID], span["error"]
            status = Status.STATUS_CODE_UNSET if error is None else Status.STATUS_CODE_ERROR
            times = span["started"], span["ended"], row.written_at
            stored = StoredSpan(
                row.project, run_id, "", f"{number:016x}", *times, status, error or "", json.dumps(span["attributes"])
            )
            spans[run_id].append(stored)
        together = (assemble(own) for own in spans.values())
        self.runs = {_head(run, row): (run, outcome) for run, outcome in together}
        # Earlier turns of its conversation aren't kept with it.
        self.window = Window((*self.runs,), (*self.runs,), whole=not any(head.conversation for head in self.runs))


def _head(run: Run, row: TrialRow) -> Head:
    identity = run.identity
    return Head(
        project=row.project,
        run_id=identity.run_id,
        agent=identity.agent,
        version=identity.version or "",
        subject=identity.subject or "",
        conversation=identity.conversation or "",
        parent_run_id=identity.parent_run_id or "",
        context=f"trial:{row.replay_id}",
        steps=run.step_count,
        ending=run.end.status if run.end else "interrupted",
        request=request_preview(run.start.request if run.start else None),
        started_at=run.start.time if run.start else row.written_at,
        received_at=row.written_at,
    )
