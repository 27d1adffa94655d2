"""Everything about a subject as one JSON object, a little at a time."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pydantic_core import to_json

from beliefscope.collector.alerts.journal import parse
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.erasure.claims import without_quotes
from beliefscope.collector.erasure.share import Share, share_of
from beliefscope.collector.errors import StoreUnavailable
from beliefscope.collector.formats.otlp_json import pairs_of
from beliefscope.collector.pipeline import Results, Staging, Urgency
from beliefscope.collector.runs.stored import Reported
from beliefscope.collector.runs.windows import Assembled, Window, assembled, grouped, status_of, windows
from beliefscope.collector.store import RunKey, SpanRow, Store, SubjectKey
from beliefscope.collector.subjects.involvement import subjects_of
from beliefscope.collector.subjects.ledgers import Ledger
from beliefscope.collector.times import moment
from beliefscope.schemas.alerts import Alert, Delivery
from beliefscope.schemas.belief import Json

EXPORT_VERSION = 1

_CHUNK = 2**16


@dataclass(frozen=True, slots=True)
class Exporter:
    store: Store
    results: Results
    staging: Staging

    def export(self, key: SubjectKey) -> Iterator[bytes]:
        """It begins at once, so that a store which is down is an error and not an answer that breaks off."""
        store, ontology, share = self.store, self.staging.current(key).ontology, share_of(self.store, key)
        stored = sorted(store.subjects.ledgers([key]), key=lambda row: (row.written_at, row.id))
        rows = [without_quotes(row, share.others, row.run_id in share.near_others) for row in stored]
        state, now, runs = Ledger(ontology, rows).state, moment(time.time_ns()), [head.run_id for head in share.heads]
        head = {"export_version": EXPORT_VERSION, **key._asdict(), "exported_at": now}
        lists: dict[str, Iterable[object]] = {
            # First, since `import` keeps in memory what stands before them.
            "resourceSpans": map(_otlp, store.exports.spans_of_runs(key.project, runs)),
            "beliefs": state.beliefs(now),
            "ledger": ({"written_at": moment(row.written_at), **json.loads(row.body)} for row in rows),
            "reports": self._reports(key, share, {key.subject: state} if rows else {}, is_edited=rows != stored),
            "alerts": self._alerts(key.project, runs),
            "foreign_spans": map(_otlp, store.exports.foreign_spans(key.project, share.traces)),
            "withheld": [
                *({"run_id": run, "reason": reason} for run, reason in share.withheld.items()),
                *({"trace_id": each, "reason": "it holds other runs too"} for each in sorted(share.withheld_traces)),
            ],
        }
        return _in_chunks(_object(head, lists))

    def _reports(self, key: SubjectKey, share: Share, memories: Memories, is_edited: bool) -> Iterator[object]:
        store, own = self.store, {head.key for head in share.heads}
        for group in grouped(windows(store, share.heads)):
            runs = assembled(store, {head for window in group for head in window.heads if head.key in own})
            keys = [head.key for head in runs]
            extracted, reviews = store.extractions.of_runs(keys), defaultdict[RunKey, list[Json]](list)
            for review in store.reviews.of_runs(keys):
                said = {
                    name: getattr(review, name) for name in ("type", "target", "verdict", "note", "step", "reviewer")
                }
                reviews[RunKey(*review[:2])].append(said | {"reviewed_at": moment(review.reviewed_at)})
            replays = store.replays.of_runs(keys, limit=2**31)
            # A stored report may quote another subject's run or ledger.
            plain = [window for window in group if not is_edited and _is_of_one_subject(window, runs, key.subject)]
            stored = self._stored_reports(plain)
            for window in group:
                judged = [head for head in window.judged if head in runs]
                is_stored = all(head.key in stored for head in judged)
                reports = stored if is_stored else self._reports_apart(window, runs, memories)
                for head in judged:
                    yield {
                        "run_id": head.run_id,
                        "subject": head.subject or None,
                        "conversation": head.conversation or None,
                        "started_at": moment(head.started_at),
                        "report": replace(reports[head.key].report, status=status_of(head)),
                        "reviews": reviews[head.key],
                        "replays": list(self._replays(head.key, replays[head.key], own)),
                        "judgements": runs[head][0].judgements if all(map(runs.get, window.heads)) else [],
                        "extracted": [
                            {"step": number, "model": step.model, **belief}
                            for number, step in sorted(extracted.get(head.key, {}).items())
                            for belief in json.loads(step.beliefs)
                        ],
                    }

    def _stored_reports(self, among: list[Window]) -> dict[RunKey, Reported]:
        try:
            self.results.catch_up(among, urgency=Urgency.LIVE)
        except StoreUnavailable:  # as on a full disk
            return {}
        return self.results.read([head for window in among for head in window.judged]).reports

    def _reports_apart(self, window: Window, runs: Assembled, memories: Memories) -> dict[RunKey, Reported]:
        """Judge the subject's runs without the others of their conversation, and without other subjects' ledgers."""
        own = {head: runs[head] for head in window.heads if head in runs}
        if len(own) < len(window.heads):  # the judge has read the others too, so what it said is left out
            own = {head: (replace(run, judgements=[]), outcome) for head, (run, outcome) in own.items()}
            window = replace(window, whole=False)
        return self.results.examine(window, own, memories).reports

    def _replays(self, run: RunKey, bodies: list[str], own: set[RunKey]) -> Iterator[Json]:
        """With their trials. One that changed a result of another subject's run quotes it, and is left out."""
        trials = self.store.replays.trials_of(run) if bodies else []
        for replay in map(json.loads, bodies):
            if all(RunKey(run.project, each["run_id"]) in own for each in replay.get("suspects", ())):
                yield replay | {
                    "spans": {each.arm: json.loads(each.spans) for each in trials if each.replay_id == replay["id"]}
                }

    def _alerts(self, project: str, runs: list[str]) -> Iterator[object]:
        """Without their findings, which are in the reports, or are of other subjects' runs."""
        for alert_id, counted in self.store.exports.alerts_of(project, runs).items():
            if body := self.store.alerts.alert(alert_id):
                alert = parse(Alert, body)
                deliveries = (parse(Delivery, each) for each in self.store.alerts.deliveries(alert_id))
                shown = ("id", "rule", "title", "severity", "state", "started_at", "resolved_at")
                yield {name: getattr(alert, name) for name in shown} | {
                    "run_ids": sorted(counted),
                    "deliveries": [
                        {name: getattr(each, name) for name in ("channel", "reason", "state", "created_at")}
                        for each in deliveries
                        if each.message.finding and each.message.finding.run_id in counted
                    ],
                }


def _is_of_one_subject(window: Window, runs: Assembled, subject: str) -> bool:
    return all(map(runs.get, window.heads)) and subjects_of(runs[head][0] for head in window.heads) <= {subject}


def _otlp(row: SpanRow) -> Json:
    resource, scope, details = json.loads(row.resource), json.loads(row.scope), json.loads(row.details)

    def attributes(holder: Json) -> Json:
        return {"attributes": pairs_of(holder.get("attributes", {}))}

    span = {
        "traceId": row.trace_id,
        "spanId": row.span_id,
        "parentSpanId": row.parent_span_id,
        "name": row.name,
        "kind": row.kind,
        "flags": details.get("flags", 0),
        "startTimeUnixNano": str(row.started_at),
        "endTimeUnixNano": str(row.ended_at),
        "attributes": pairs_of(json.loads(row.attributes)),
        "status": {"code": row.status_code, "message": row.status_message},
        "events": [
            {"name": each["name"], "timeUnixNano": str(each["time"]), **attributes(each)}
            for each in details.get("events", ())
        ],
        "links": [
            {"traceId": each["trace_id"], "spanId": each["span_id"], **attributes(each)}
            for each in details.get("links", ())
        ],
    }
    named = {"name": scope.get("name", ""), "version": scope.get("version", ""), **attributes(scope)}
    return {"resource": attributes(resource), "scopeSpans": [{"scope": named, "spans": [span]}]}


def _object(head: dict[str, object], lists: dict[str, Iterable[object]]) -> Iterator[bytes]:
    yield to_json(head).removesuffix(b"}")
    for name, items in lists.items():
        yield b",\n" + to_json(name) + b":["
        for number, item in enumerate(items):
            yield (b",\n " if number else b"\n ") + to_json(item, inf_nan_mode="strings")
        yield b"]"
    yield b"}\n"


def _in_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        chunk += piece
        if len(chunk) >= _CHUNK:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
