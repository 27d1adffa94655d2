"""Each target spoils a sample and gives it to a parser, which must answer with a result or with its own clear error.

What is accepted goes on through analysis, since a span that can be stored and never read is worse than one refused.
"""

import base64
import gzip
import json
import math
import os
import re
import zlib
from contextlib import closing, suppress
from dataclasses import asdict
from functools import cache
from unittest.mock import patch

from fastapi import HTTPException
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from beliefscope.collector.alerts.rule_file import read_rules
from beliefscope.collector.alerts.rules import InvalidRule
from beliefscope.collector.analysis import analyze
from beliefscope.collector.analysis.read.stated.blocks import separated
from beliefscope.collector.analysis.text.scanner import scan, unescaped
from beliefscope.collector.analysis.text.terms import is_identifier, number_of, terms_of
from beliefscope.collector.api.run_list import _start
from beliefscope.collector.engine import Engine
from beliefscope.collector.engine.settings import read_settings
from beliefscope.collector.errors import Refusal
from beliefscope.collector.foreign import runs_of, thread_links
from beliefscope.collector.formats import Problem, read_runs
from beliefscope.collector.formats.cursor import Broken, Cursor
from beliefscope.collector.formats.labels import read_labels
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.collector.formats.otlp_json import pairs_of
from beliefscope.collector.formats.periods import seconds_in
from beliefscope.collector.ingest.decoding import decompressed, from_json, zstd
from beliefscope.collector.ingest.errors import BadRequest
from beliefscope.collector.ingest.rows import row_of
from beliefscope.collector.ingest.signals import LOGS, TRACES
from beliefscope.collector.models.extraction.answer import BadAnswer, beliefs_in
from beliefscope.collector.models.extraction.passages import Passage
from beliefscope.collector.runs.analyzed import Analyzed
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.runs.digest import digest_of, measured_of, verdict_of
from beliefscope.collector.runs.saved_spans import SavedSpans
from beliefscope.collector.runs.stored import DETAILS, REPORT, Details
from beliefscope.collector.runs.views.timeline import timeline
from beliefscope.collector.store import Head, StoredSpan
from beliefscope.collector.subjects.ontology_file import read_ontologies
from beliefscope.schemas.masking import Masker, PartMasker
from beliefscope.schemas.report import KINDS
from beliefscope.schemas.run import Call
from beliefscope.schemas.text import tamed
from beliefscope.sdk._batch import batch_of
from beliefscope.sdk._losses import Tally
from beliefscope.sdk._protobuf import parts_in
from beliefscope.sdk._spool_file import Damaged, file_bytes, read_body, read_summary, read_tallies
from fuzz import samples
from fuzz.mutation import changed, changed_bytes, changed_text

TARGETS = {}

_engine = cache(Engine)
own_spans, foreign_traces, files, settings = map(
    cache, (samples.own_spans, samples.foreign_traces, samples.files, samples.settings)
)


def target(examples):
    def register(function):
        TARGETS[function.__name__] = function, examples
        return function

    return register


def assert_storable(value):
    json.dumps(value, ensure_ascii=False, allow_nan=False, default=str).encode()


def assert_analysable(runs):
    reports, points = _engine().examine(runs)
    for run, report in zip(runs, reports, strict=True):
        head = Head("shop", run.identity.run_id, run.identity.agent, "", "", "", "", "", 1, "", "", 0, 0)
        result = Analyzed(head, run, run.end and run.end.outcome, report, points[report.run_id])
        digest = digest_of(result, [], None)
        assert_storable([verdict_of(result), digest, measured_of(result, 0), asdict(report)])
        assert all(0 <= each < 2**32 for each in (report.steps, *(each.step for each in digest.findings)))
        details = Details(result.points, timeline(result), result.measures)
        assert DETAILS.validate_json(DETAILS.dump_json(details, warnings="error")).points == result.points
        assert REPORT.validate_json(REPORT.dump_json(report, warnings="error")) == report


def assert_sendable(runs):
    for run in runs:
        for span in spans_of(run, ""):
            row_of(span)


def assert_readable(rows):
    assert_storable(rows)
    stored = [StoredSpan(*(getattr(row, name, 0) for name in StoredSpan._fields)) for row in rows if row.run_id]
    for project in sorted({span.project for span in stored}):  # runs of two projects are never analysed together
        keys = sorted({span[:2] for span in stored if span.project == project})
        assert_analysable([assemble([span for span in stored if span[:2] == key])[0] for key in keys])
    if foreign := [row for row in rows if not row.run_id]:
        thread_links(foreign)
        assert_sendable(runs := runs_of("trace", foreign))
        assert_analysable(runs)


def otlp_of(flat_spans):
    """What no longer has the form of a flat span is left out."""
    spans = []
    for each in flat_spans:
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            attributes = {key: value for key, value in each.items() if "." in key or key == "metadata"}
            (own, parent), (started, ended) = each["ids"], each["times"]
            span = {"traceId": "ab" * 16, "spanId": f"{own:016x}", "parentSpanId": f"{parent:016x}" if parent else ""}
            span |= {"name": each["name"], "startTimeUnixNano": started, "endTimeUnixNano": ended}
            span["events"] = [{"name": event["name"], "attributes": pairs_of(event)} for event in each["events"]]
            span["status"] = {"code": 2, "message": each["error"]} if each["error"] else {}
            spans.append(span | {"attributes": pairs_of(attributes)})
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": "fuzz"}, "spans": spans}]}]}


def decode(signal, body, is_json):
    with suppress(BadRequest):
        assert_readable(signal.decode(body, is_json)[0])


def some_spans(rng):
    return otlp_of(rng.choice([own_spans()[:4], foreign_traces()[1], foreign_traces()[2]]))


@target(60)
def otlp_protobuf(rng, folder):
    body = from_json(json.dumps(some_spans(rng)).encode()).request.SerializeToString()
    decode(TRACES, changed_bytes(body, rng), is_json=False)


@target(60)
def otlp_json(rng, folder):
    decode(TRACES, json.dumps(changed(some_spans(rng), rng)).encode(), is_json=True)


@target(100)
def otlp_logs(rng, folder):
    decode(LOGS, json.dumps(changed(samples.logs(), rng)).encode(), is_json=True)
    message = ParseDict(samples.logs(), ExportLogsServiceRequest(), ignore_unknown_fields=True)
    decode(LOGS, changed_bytes(message.SerializeToString(), rng), is_json=False)


@target(100)
def compression(rng, folder):
    data = json.dumps(samples.logs()).encode()
    body = rng.choice([gzip.compress(data, mtime=0) * 2, zlib.compress(data)])
    with suppress(BadRequest):
        assert decompressed(changed_bytes(body, rng), "gzip").replace(data, b"") == b""
    checked = zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})
    with suppress(BadRequest):
        assert decompressed(changed_bytes(checked * 2, rng), "zstd").replace(data, b"") == b""


@target(100)
def protobuf_walks(rng, folder):
    """The collector's count before decoding, and the SDK's reader. Each takes whatever the real parser takes."""
    body = changed_bytes(from_json(json.dumps(some_spans(rng)).encode()).request.SerializeToString(), rng)
    try:
        resources = len(TRACES.from_protobuf(body).request.resource_spans)
    except BadRequest:
        with suppress(BadRequest):
            TRACES.shape.walk(body)
        with suppress(ValueError):
            parts_in(body, 1)
    else:
        TRACES.shape.walk(body)
        with suppress(ValueError):  # it knows no groups
            assert len(parts_in(body, 1)) == resources


@target(200)
def spool_files(rng, folder):
    sample = samples.run()
    batch = batch_of(b"spans", [Tally(sample.identity, 7, 0, 3, [1, 2], sample.end)])
    (path := folder / "spooled").write_bytes(changed_bytes(file_bytes(batch, batch.contents), rng))
    with suppress(Damaged):
        assert (read_summary(path).spans, read_summary(path).agents) == (3, {"clerk"})
    with suppress(Damaged):
        assert read_tallies(path) == batch.contents.tallies
    with suppress(Damaged):
        assert gzip.decompress(read_body(path, batch.size)) == b"spans"


@target(100)
def span_attributes(rng, folder):
    spans = own_spans()
    # Those that every span repeats would take most of the changes.
    contents = [{key: value for key, value in span.items() if str(value)[:1] in '[{"'} for span in spans]
    contents = changed(contents, rng, 6) if rng.randrange(3) else contents
    spans = [span | own for span, own in zip(spans, contents, strict=False) if isinstance(own, dict)]
    decode(TRACES, json.dumps(otlp_of(changed(spans, rng, 1))).encode(), is_json=True)


@target(100)
def foreign_spans(rng, folder):
    decode(TRACES, json.dumps(otlp_of(changed(rng.choice(foreign_traces()), rng, 6))).encode(), is_json=True)


def read_file(path):
    with closing(SavedSpans(Masker())) as spans:
        found = [*read_runs(path, keep_spans=spans.add), *spans.runs()]
    assert not [each for each in found if isinstance(each, Problem) and "could not be translated" in str(each)]
    for run, _ in (each for each in found if not isinstance(each, Problem)):
        assert_sendable([run])
        assert_analysable([run])
    return found


@target(150)
def saved_records(rng, folder):
    records = changed(rng.choice(files()), rng, 6)
    (folder / "saved").write_text("".join(json.dumps(each) + "\n" for each in records))
    read_file(folder / "saved")


@target(100)
def saved_bytes(rng, folder):
    records, indent = rng.choice([*files(), [some_spans(rng)]]), rng.choice([None, 1])
    layouts = [json.dumps(records, indent=indent), "\n".join(json.dumps(each, indent=indent) for each in records)]
    data = rng.choice(layouts).encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-32"]))
    (folder / "saved").write_bytes(changed_bytes(gzip.compress(data, mtime=0) if rng.randrange(5) == 0 else data, rng))
    read_file(folder / "saved")


@target(100)
def labels(rng, folder):
    given = [{"id": "r", "class": "misled", "culprits": ["c1", None], "kind": "hijacked"}, {"id": 2, "class": "clean"}]
    (folder / "labels").write_text("".join(json.dumps(each) + "\n" for each in changed(given, rng)))
    assert list(read_labels(folder / "labels"))


@target(200)
def json_cursor(rng, folder):
    """However the text is cut into pieces, it gives what Python's parser gives for the whole."""
    text = json.dumps(changed(rng.choice([files()[0][0], -12.5e-30, [True, None]]), rng), ensure_ascii=rng.randrange(2))
    text, size = changed_text(text, rng) if rng.randrange(2) else text, rng.choice([1, 3, 17, 64])
    try:
        value, end = json.JSONDecoder().raw_decode(text)
        text[:end].encode()
        expected = tamed(value), end
    except (ValueError, RecursionError):
        expected = None
    try:
        assert Cursor(text[at : at + size] for at in range(0, len(text), size)).value(0, 2**20) == expected
    except Broken:
        assert expected is None


def spoiled(text, rng):
    for _ in range(rng.randint(1, 4)):
        text = changed_text(text, rng)
    return tamed(text)


@target(200)
def stated_beliefs(rng, folder):
    inner = json.dumps(changed([{"key": "a.b", "value": [1], "confidence": 0.5, "kind": "goal"}, "loose"], rng))
    said = rng.choice([spoiled(rng.choice(samples.STATING), rng), f"<beliefs>{inner}</beliefs>"])
    statements, rest = separated(said)
    assert_storable([statements, rest])
    assert all(each.key and (each.confidence is None or 0 <= each.confidence <= 1) for each in statements)


@target(300)
def spelling(rng, folder):
    text = spoiled(rng.choice(samples.SPELLED), rng)
    plain = unescaped(text)
    assert len(plain) == len(text)
    for term, start, end in scan(plain):
        assert term and 0 <= start < end <= len(text)
        is_identifier((term,))
        assert (number := number_of((term,))) is None or number.is_finite()
    terms_of(tamed(changed([1.5, 7], rng)))


@target(200)
def extraction_answers(rng, folder):
    belief = {"key": "window days", "kind": "fact", "value": "30", "quote": "within 30 days"}
    answer = json.dumps(changed({"beliefs": [belief, belief | {"key": "goal", "kind": "goal", "value": 30}]}, rng))
    answer = spoiled(f"<think>{{}}</think>```{answer}```", rng) if rng.randrange(3) == 0 else answer
    passages = [Passage("agent", "agent", "Return it within 30 days.")]
    with suppress(BadAnswer):
        kept, _ = beliefs_in(answer, passages, {"days_window": 14})
        assert_storable(kept)
        assert all(each.quote in passages[0].text for each in kept)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if value is None:
        return "1979-05-27T07:32:00Z"
    return repr(value) if isinstance(value, float) else json.dumps(tamed(value), ensure_ascii=False)


def settings_file(examples, rng, folder):
    data = changed(rng.choice(examples), rng, 2)
    content = "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in data.items()).encode()
    (folder / "settings.toml").write_bytes(content if rng.randrange(6) else changed_bytes(content, rng))
    return folder / "settings.toml"


@target(100)
def tuning_file(rng, folder):
    numbers = {"flips": 3, "confidence_leap": 0.4, "semantic": {"embedding": "./", "same_topic": 0.4}}
    with suppress(Refusal):
        read = read_settings(settings_file([*settings("tuning.md"), numbers], rng, folder), KINDS)
        analyze([samples.run()], tuning=read.of("support"))


@target(100)
def ontology_file(rng, folder):
    with suppress(Refusal):
        ontology = read_ontologies(settings_file(settings("ontology.md"), rng, folder)).of("support")
        for key in [*ontology.keys, "other"]:
            ontology.refusal(key, tamed(changed([12], rng)))


@target(100)
def rules_file(rng, folder):
    secrets = {"PAGERDUTY_KEY": "k" * 32, "SLACK_URL": "https://hooks.example/a", "SMTP_PASSWORD": "p"}
    with suppress(ValueError, InvalidRule), patch.dict(os.environ, secrets):
        rules = read_rules(settings_file(settings("alerts.md"), rng, folder))
        assert_storable([rule.model_dump() for rule in rules])


@target(100)
def periods(rng, folder):
    try:
        seconds = seconds_in(changed_text(rng.choice(["90s", "1h30m", "2.5 d 1w"]), rng))
    except ValueError as error:
        assert "such as" in str(error)
    else:
        assert math.isfinite(seconds) and seconds >= 0


@target(100)
def list_cursors(rng, folder):
    cursor = base64.urlsafe_b64encode(json.dumps(changed(rng.choice([[7, "shop", "r"], 50]), rng)).encode()).decode()
    with suppress(HTTPException):
        start = _start(changed_text(cursor, rng) if rng.randrange(3) == 0 else cursor, rng.choice([True, False]))
        assert_storable(start)
        assert 0 <= (start if isinstance(start, int) else start[0]) < 2**63


@target(150)
def masking(rng, folder):
    """Whatever stands around it, a secret doesn't leave."""
    key, password = "sk-" + "a1B2" * 8, "tr0ub4dor&3"
    texts = ['password = "x1y2z3!"', "postgres://app:hunter2@db/a", "Authorization: Bearer " + "abc.DEF-123" * 2]
    around = tamed(changed({"texts": texts, "headers": [["token", "a" * 9]], "name": "secret", "value": 10**9}, rng))
    told = f"{spoiled(texts[0], rng)} {key} {spoiled(texts[1], rng)}"
    call = Call("c", "log_in", 1, {"around": around, "password": password}, 0, 1, [told, f"It is {password}."])
    masked = PartMasker(Masker(own_mask=rng.choice([None, lambda text: re.findall(r"app", text)]))).part(call)
    assert not re.search(f"{key}|{password}", json.dumps([masked.arguments, masked.result]))
