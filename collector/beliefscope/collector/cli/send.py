"""`beliefscope import`."""

import argparse
import sys
import time
from dataclasses import replace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from tqdm import tqdm

from beliefscope.collector.cli.remote import connect
from beliefscope.collector.cli.saved import SavedRuns
from beliefscope.collector.errors import Refusal
from beliefscope.collector.formats import Problem
from beliefscope.collector.formats.otlp import spans_of
from beliefscope.schemas.text import counted
from beliefscope.schemas.wire import MAX_REQUEST_BYTES
from beliefscope.sdk._client import ApiError, Client

_BATCH_BYTES = 2 * 2**20
_MAX_SPAN_BYTES = MAX_REQUEST_BYTES - _BATCH_BYTES - 2**20


def run(arguments: argparse.Namespace) -> int:
    client = connect(arguments.endpoint, "imported").client
    saved, batch, runs = (
        SavedRuns(arguments.files, arguments.agent, arguments.project, tqdm.write, is_all=False),
        _Batch(client),
        0,
    )
    total, interval = saved.size(), 0.1 if sys.stderr.isatty() else 30
    with tqdm(total=total, desc="Importing", unit="B", unit_scale=True, mininterval=interval) as bar:
        for each, fingerprint in saved.read(lambda done: bar.update(max(done - bar.n, 0))):
            each.identity = replace(each.identity, imported=True)
            is_transcript = each.start is not None and each.start.time == 0
            spans = list(spans_of(each, fingerprint, time.time_ns() if is_transcript else 0))
            if any(span.ByteSize() > _MAX_SPAN_BYTES for span in spans):
                saved.report(Problem(f"run {each.identity.run_id}", f"a message is over {_MAX_SPAN_BYTES >> 20} MiB"))
                continue
            for span in spans:
                batch.add(span)
            runs += 1
        batch.send()
    print(f"Imported {counted(runs, 'run')}." + (f" Open {client.endpoint}" if runs else ""))
    return saved.exit_code()


class _Batch:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._spans: list[Span] = []
        self._size = 0

    def add(self, span: Span) -> None:
        self._spans.append(span)
        self._size += span.ByteSize()
        if self._size >= _BATCH_BYTES:
            self.send()

    def send(self) -> None:
        request = ExportTraceServiceRequest()
        request.resource_spans.add().scope_spans.add().spans.extend(self._spans)
        try:
            self._client.send(request.SerializeToString())
        except ApiError as error:
            advice = " Run the import again to finish it; no run is stored twice." * (error.status not in (401, 403))
            raise Refusal(f"{error}{advice}") from None
        self._spans, self._size = [], 0
