"""Everything about a subject as one JSON object, a little at a time."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic_core import to_json

from beliefscope.collector.alerts.journal import parse
from beliefscope.collector.analysis.ledger.memory import Memories
from beliefscope.collector.engine import Engine
from beliefscope.collector.erasure.claims import without_quotes
from beliefscope.collector.erasure.share import Share, share_of
from beliefscope.collector.formats.otlp_json import pairs_of
from beliefscope.collector.runs.analysis import grouped
from beliefscope.collector.runs.reading import MODELS_WAIT, Loaded, Window, analyzed, status_of, windows
from beliefscope.collector.store import RunKey, SpanRow, Store, SubjectKey
from beliefscope.collector.subjects.ledgers import Ledger
from beliefscope.collector.subjects.staging import Staging
from beliefscope.collector.times import moment
from beliefscope.schemas.alerts import Alert, Delivery
from beliefscope.schemas.belief import Json

EXPORT_VERSION = 1

_CHUNK = 2**16


@dataclass(frozen=True, slots=True)
class Exporter:
    store: Store
    engine: Engine
    staging: Staging

    def export(self, key: SubjectKey) -> Iterator[bytes]:
        """It begins at once, so that a store which is down is an error and not an answer that breaks off."""
        store, ontology, share = self.store, self.staging.current(key).ontology, share_of(self.store, key)
        rows = sorted(store.subjects.ledgers([key]), key=lambda row: (row.written_at, row.id))
        rows = [without_quotes(row, share.others, row.run_id in share.near_others) for row in rows]
        state, now, runs = Ledger(ontology, rows).state, moment(time.time_ns()), [head.run_id for head in share.heads]
        head = {"export_version": EXPORT_VERSION, **key._asdict(), "exported_at": now}
        lists: dict[str, Iterable[object]] = {
            # First, since `import` keeps in memory what stands before them.
            "resourceSpans": map(_otlp, store.exports.spans_of_runs(key.project, runs)),
            "beliefs": state.beliefs(now),
            "ledger": ({"written_at": moment(row.written_at), **json.loads(row.body)} for row in rows),
            "reports": self._reports(share, {key.subject: state} if rows else {}),
            "alerts": self._alerts(key.project, runs),
            "foreign_spans": map(_otlp, store.exports.foreign_spans(key.project, share.traces)),
            "withheld": [
                *({"run_id": run, "reason": reason} for run, reason in share.withheld.items()),
                *({"trace_id": each, "reason": "it holds other runs too"} for each in sorted(share.withheld_traces)),
            ],
        }
        return _in_chunks(_object(head, lists))

    def _reports(self, share: Share, memories: Memories) -> Iterator[object]:
        """Judged apart from other subjects' runs in the same conversation, which a finding might quote."""
        store, own = self.store, {head.key for head in share.heads}

        def apart(window: Window) -> Window:
            heads, judged = (tuple(head for head in each if head.key in own) for each in (window.heads, window.judged))
            # The judge has read those runs too, so what it said is left out.
            return window if heads == window.heads else Window(heads, judged, whole=False)

        for group in grouped(map(apart, windows(store, share.heads))):
            spans = (loaded := Loaded(store, group)).spans
            extracted, reviews = store.extractions.of_runs(list(spans)), defaultdict[RunKey, list[Json]](list)
            for review in store.reviews.of_runs(spans):
                said = {
                    name: getattr(review, name) for name in ("type", "target", "verdict", "note", "step", "reviewer")
                }
                reviews[RunKey(*review[:2])].append(said | {"reviewed_at": moment(review.reviewed_at)})
            replays = store.replays.of_runs(spans, limit=2**31)
            for window in group:
                self.engine.priority.giving_way()()
                together = loaded.assembled(window)
                for each in analyzed(self.engine, window, together, memories, MODELS_WAIT) if together else ():
                    each.report.status, steps = status_of(each.head), extracted.get(each.head.key, {})
                    yield {
                        "run_id": each.head.run_id,
                        "subject": each.head.subject or None,
                        "conversation": each.head.conversation or None,
                        "started_at": moment(each.head.started_at),
                        "report": each.report,
                        "reviews": reviews[each.head.key],
                        "replays": list(self._replays(each.head.key, replays[each.head.key], own)),
                        "judgements": each.run.judgements,
                        "extracted": [
                            {"step": number, "model": step.model, **belief}
                            for number, step in sorted(steps.items())
                            for belief in json.loads(step.beliefs)
                        ],
                    }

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
