"""The published JSON Schemas, made from the code that reads and writes the formats."""

import json

from pydantic import TypeAdapter

from beliefscope.collector.wire_schema import RUN_SPAN
from beliefscope.schemas.report import REPORT_VERSION, Report
from beliefscope.schemas.wire import FORMAT_VERSION

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def json_schemas() -> dict[str, str]:
    """The text of each file in schemas/beliefscope/schemas/json, by name."""
    schemas = {
        f"span.v{FORMAT_VERSION}.json": {"title": "The attributes of a Beliefscope span", **RUN_SPAN.json_schema()},
        f"report.v{REPORT_VERSION}.json": TypeAdapter(Report).json_schema(mode="serialization"),
    }
    return {name: json.dumps({"$schema": _DIALECT, **schema}, indent=2) + "\n" for name, schema in schemas.items()}
