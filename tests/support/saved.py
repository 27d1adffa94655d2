"""Files as the `analyze` command reads them, without a process for each."""

import base64
import contextlib
import io
import json
from typing import NamedTuple

from google.protobuf.json_format import MessageToDict

from beliefscope.collector.cli import main


class Analysis(NamedTuple):
    code: int
    reports: list
    errors: list

    @property
    def ids(self):
        return [report["run_id"] for report in self.reports]


def analyzed(*paths):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as errors:
        code = main(["analyze", "--json", *map(str, paths)])
    return Analysis(code, [json.loads(line) for line in out.getvalue().splitlines()], errors.getvalue().splitlines())


def lines(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def otlp_json(request):
    def in_hex(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {name: base64.b64decode(fields[name]).hex() for name in ids}

    return json.loads(json.dumps(MessageToDict(request, use_integers_for_enums=True)), object_hook=in_hex)
