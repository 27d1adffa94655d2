"""Reviewed runs, as the two files that `beliefscope eval` reads."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from beliefscope.collector.formats.labels import MISLED
from beliefscope.collector.formats.otlp_json import pairs_of
from beliefscope.collector.runs.reviews import in_force
from beliefscope.collector.runs.windows import spans_by_run, windows
from beliefscope.collector.store import RunFilter, RunKey, Store, StoredSpan
from beliefscope.collector.store.rows import ReviewRow
from beliefscope.schemas.belief import Json


def labels_of(store: Store, among: RunFilter) -> dict[RunKey, Json]:
    """A run is misled if a finding was confirmed, and clean once all of its findings are dismissed."""
    by_run = defaultdict[RunKey, list[ReviewRow]](list)
    for review in in_force(store.reviews.among(among, of_any_finding=True)):
        by_run[RunKey(review.project, review.run_id)].append(review)
    findings, labels = store.reviews.current_findings(by_run), dict[RunKey, Json]()
    for run, reviews in by_run.items():
        label: dict[str, Json] = {"id": run.run_id, "project": run.project}
        dismissed = {each.target for each in reviews if each.verdict == "dismissed"}
        if confirmed := [each for each in reviews if each.verdict == "confirmed"]:
            kinds = {each.about for each in confirmed}
            label |= {"class": MISLED, "culprits": list(dict.fromkeys(each.culprit for each in confirmed))}
            label |= {"kind": kinds.pop()} if len(kinds) == 1 else {}
        elif dismissed and dismissed.issuperset(findings.get(run, ())):
            label |= {"class": "clean"}
        else:
            continue
        rated = {each.target: each.verdict for each in reviews if each.type == "action"}
        labels[run] = label | ({"actions": rated} if rated else {})
    return labels


def labelled_runs(store: Store, runs: Sequence[RunKey]) -> Iterator[Json]:
    """In OTLP's JSON form, one run a record, with those that they share evidence with."""
    written: set[RunKey] = set()
    for window in windows(store, store.heads(runs)):
        for key, spans in spans_by_run(store, [head for head in window.heads if head.key not in written]).items():
            written.add(key)
            ordered = sorted(spans, key=lambda span: (span.received_at, span.started_at))
            yield {"resourceSpans": [{"scopeSpans": [{"spans": [_span(each) for each in ordered]}]}]}


def _span(span: StoredSpan) -> Json:
    return {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        "startTimeUnixNano": str(span.started_at),
        "endTimeUnixNano": str(span.ended_at),
        "attributes": pairs_of(json.loads(span.attributes)),
        "status": {"code": span.status_code, "message": span.status_message},
    }
