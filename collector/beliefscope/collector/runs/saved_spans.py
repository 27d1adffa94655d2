"""Runs from spans that were saved in OTLP's JSON form."""

import base64
import hashlib
import json
import pickle
import re
from collections.abc import Iterator
from itertools import groupby

from beliefscope.collector.foreign import is_relevant, runs_of, thread_links
from beliefscope.collector.formats import Problem, shapes
from beliefscope.collector.formats.scratch import scratch
from beliefscope.collector.ingest.decoding import BadRequest, Decoded, from_json, logs_from_json
from beliefscope.collector.ingest.rows import rows_of
from beliefscope.collector.masking import SpanMasker
from beliefscope.collector.runs.assemble import assemble
from beliefscope.collector.store import SpanRow, StoredSpan
from beliefscope.schemas.belief import Json
from beliefscope.schemas.masking import Masker
from beliefscope.schemas.run import Run

_TABLES = """
    CREATE TABLE spans (project TEXT, run TEXT, trace TEXT, span TEXT, row BLOB, UNIQUE (project, run, trace, span));
    CREATE TABLE traces (project TEXT, trace TEXT, name TEXT, started INTEGER, PRIMARY KEY (project, trace));
    CREATE INDEX by_name ON traces (project, name);
    CREATE TABLE links (project TEXT, link TEXT, thread TEXT, PRIMARY KEY (project, link));
    CREATE TABLE runs (context TEXT, started INTEGER, run BLOB);
    CREATE INDEX in_order ON runs (context, started);
"""
_OWN = "SELECT project, run, rowid, row FROM spans WHERE run > '' ORDER BY project, run"
_FOREIGN = """
    SELECT traces.project, name, row FROM traces CROSS JOIN spans
    ON spans.project = traces.project AND run = '' AND spans.trace = traces.trace ORDER BY traces.project, name
"""
_RELEVANT = "INSERT INTO traces VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET started = min(started, excluded.started)"
_TRACE = "SELECT row FROM spans WHERE project = ? AND run = '' AND trace = ?"
_THREAD = "SELECT link, thread FROM links WHERE project = ? AND link = ?"
# Protobuf's own JSON printer writes ids in base64, where OTLP has hex.
_BASE64_ID = re.compile(r'("(?:trace|span|parent_?[sS]pan)(?:Id|_id)": ")([A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=)"')


class SavedSpans:
    """A run's spans may be anywhere in the files, so they are kept on disk until all have been read."""

    def __init__(self, masker: Masker, is_all: bool = True) -> None:
        """Unless these are all the spans there are, the SDK's own run of an agent may be elsewhere."""
        self._is_all, self._own, self.has_left_out = is_all, set[str](), False
        self._database, self._masker = scratch(_TABLES), SpanMasker(masker)

    def add(self, record: dict[str, Json]) -> None:
        """Raises ValueError with the reason. Where only some spans are at fault, the others are kept."""
        body = _BASE64_ID.sub(lambda id_: f'{id_[1]}{base64.b64decode(id_[2]).hex()}"', json.dumps(record)).encode()
        try:
            # It is no fault that a program also logs other things than its model's messages.
            decoded = (
                from_json(body) if record.keys().isdisjoint(shapes.LOGS) else Decoded(logs_from_json(body).request)
            )
        except BadRequest as error:
            raise ValueError(str(error).replace("The body", "it").rstrip(".")) from None
        for row in self._masker.arriving(rows_of(decoded)):
            key = row.project, row.run_id, row.trace_id, row.span_id
            self._database.execute("REPLACE INTO spans VALUES (?, ?, ?, ?, ?)", (*key, pickle.dumps(row)))
            if not row.run_id and is_relevant(row):
                self._database.execute(_RELEVANT, (row.project, row.trace_id, row.trace_id, row.started_at))
        if left_out := decoded.rejections:
            raise ValueError(left_out[0] + (f", and {len(left_out) - 1:,} more spans" if left_out[1:] else ""))

    def runs(self) -> Iterator[tuple[Run, str] | Problem]:
        """Each with a fingerprint. Those that share evidence follow each other, in order of starting."""
        for _, found in groupby(self._database.execute(_OWN), lambda each: each[:2]):
            spans = [_stored(pickle.loads(row), number) for *_, number, row in found]
            run, outcome = assemble(spans)
            self._own.add(run.identity.run_id)
            if run.end:
                run.end.outcome = outcome
            self._keep(run, min(span.started_at for span in spans), spans)
        self._join_threads()
        for (_, name), found in groupby(self._database.execute(_FOREIGN), lambda each: each[:2]):
            rows: list[SpanRow] = [pickle.loads(row) for *_, row in found]
            try:
                runs = runs_of(name, rows, self._counts)
            except Exception as error:  # one odd trace must not cost the others
                yield Problem(f"trace {name}", f"it could not be translated ({error!r})")
                continue
            for run in runs:
                self._keep(run, run.start.time if run.start else 0, rows)
        for (kept,) in self._database.execute("SELECT run FROM runs ORDER BY context, started"):
            yield pickle.loads(kept)

    def close(self) -> None:
        self._database.close()

    def _counts(self, run_id: str) -> bool:
        self.has_left_out |= run_id not in self._own and not self._is_all
        return run_id in self._own or not self._is_all

    def _join_threads(self) -> None:
        """Give the traces that are the model calls of one loop the same name."""
        query = self._database.execute
        for project, trace in query("SELECT project, trace FROM traces ORDER BY started, trace"):
            try:
                links = thread_links([pickle.loads(row) for (row,) in query(_TRACE, (project, trace))], self._counts)
            except Exception:  # it is reported when the trace is translated
                continue
            if links:
                known = dict(pair for link in links.nearest for pair in query(_THREAD, (project, link)))
                thread = links.thread_among(known)
                query("UPDATE traces SET name = ? WHERE project = ? AND trace = ?", (thread, project, trace))
                for link in links.gives:
                    query("REPLACE INTO links VALUES (?, ?, ?)", (project, link, thread))

    def _keep(self, run: Run, started: int, spans: list[StoredSpan] | list[SpanRow]) -> None:
        ids = sorted((span.trace_id, span.span_id) for span in spans)
        kept = pickle.dumps((run, hashlib.sha256(repr(ids).encode()).hexdigest()[:32]))
        self._database.execute("INSERT INTO runs VALUES (?, ?, ?)", (json.dumps(run.identity.context), started, kept))


def _stored(row: SpanRow, received_at: int) -> StoredSpan:
    return StoredSpan(
        received_at=received_at, **{name: getattr(row, name) for name in StoredSpan._fields if name != "received_at"}
    )
