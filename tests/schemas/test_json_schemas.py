import json
from dataclasses import asdict
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator, ValidationError

from beliefscope.collector.runs.json_schemas import json_schemas
from beliefscope.schemas import attributes
from support.server import ROOT, python

PUBLISHED = {file.name: file.read_text() for file in (files("beliefscope.schemas") / "json").iterdir()}
SPAN, REPORT = (Draft202012Validator(json.loads(PUBLISHED[name])) for name in ("span.v1.json", "report.v1.json"))


def test_the_published_schemas_match_the_code():
    assert json_schemas() == PUBLISHED, "run scripts/write_schemas.py"


def test_the_schema_and_the_docs_name_every_attribute():
    names = {value for name, value in vars(attributes).items() if name.isupper()}
    documented = (ROOT / "docs" / "wire-format.md").read_text()
    assert [name for name in names if f"`{name}`" not in documented] == []
    assert [name for name in names if f'"{name}"' not in PUBLISHED["span.v1.json"]] == [attributes.OPERATION]


def test_what_the_sdk_and_the_engine_write_is_valid(received):
    for example in ("refund_agent.py", "healthy_chat.py"):
        python(ROOT / "examples" / example, received.url)
    definitions, embedded = SPAN.schema["$defs"], set()
    for row in received.spans():
        sent = json.loads(row.attributes)
        SPAN.validate(sent)
        for name, described in definitions[f"{row.role.title()}Span"]["properties"].items():
            if name in sent and "contentSchema" in described:
                inner = {**described["contentSchema"], "$defs": definitions}
                Draft202012Validator(inner).validate(json.loads(sent[name]))
                embedded.add(name)
    assert embedded >= {attributes.DIFF, attributes.SNAPSHOT, attributes.INHERITED}
    for report in received.reports():
        REPORT.validate(asdict(report))
    with pytest.raises(ValidationError):
        SPAN.validate({**sent, attributes.ROLE: "call"})
