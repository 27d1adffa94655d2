import uuid

import pytest

from beliefscope import sdk as bs
from support.extracting_model import ExtractingModel
from support.server import Server

ONTOLOGY = """
other_keys = true

[keys.budget_limit]
description = "the most that one order may cost"
kind = "constraint"
type = "number"
aliases = ["spending_ceiling"]
critical = true

[keys.style]
values = ["detailed", "brief"]
"""


@pytest.fixture(scope="package")
def model():
    with ExtractingModel() as running:
        yield running


@pytest.fixture(scope="package")
def ontology(tmp_path_factory):
    (path := tmp_path_factory.mktemp("ontology") / "ontology.toml").write_text(ONTOLOGY)
    return path


@pytest.fixture(scope="package")
def collector(tmp_path_factory, ontology, model):
    flags = "--ontology", ontology, *model.flags, "--extract-agent", "listener"
    with Server("serve", "--data", tmp_path_factory.mktemp("data"), *flags) as running:
        yield running
    assert "Traceback" not in running.output


@pytest.fixture
def who(collector, caplog):
    """A new subject, with the SDK recording."""
    bs.configure(endpoint=collector.url, disabled=False)
    yield f"user-{uuid.uuid4().hex[:8]}"
    assert bs.flush()
    assert not [record.message for record in caplog.get_records("call") if "was not recorded" in record.message]
