import re

import pytest

from beliefscope.collector.errors import Refusal
from beliefscope.collector.subjects.ontology_file import read_ontologies
from support.server import ROOT


def read(tmp_path, text):
    (tmp_path / "ontology.toml").write_text(text, encoding="utf-8")
    return read_ontologies(tmp_path / "ontology.toml")


@pytest.mark.parametrize(
    ("project", "key", "value", "reason"),
    [
        ("shop", "spending_ceiling", 500, None),
        ("shop", "budget_limit", "lots", "budget_limit must be a number, not “lots”"),
        ("shop", "budget_limit", True, "budget_limit must be a number, not true"),
        ("shop", "spending_ceiling", -1, "budget_limit must be at least 0, not -1"),
        ("shop", "answer_style", "Brief", None),
        ("shop", "answer_style", "loud", 'answer_style must be one of ["detailed", "brief"], not “loud”'),
        ("shop", "goals.lab.cold", "cool it", None),
        ("shop", "shoe_size", 41, "the ontology has no key shoe_size"),
        ("clinic", "shoe_size", 41, None),
        ("clinic", "allergies", "nuts", "allergies must be a list, not “nuts”"),
        ("clinic", "budget_limit", None, "budget_limit has no value; retract it instead"),
    ],
)
def test_the_documented_file(tmp_path, project, key, value, reason):
    [text] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "ontology.md").read_text(encoding="utf-8"), re.S)
    assert read(tmp_path, text).of(project).refusal(key, value) == reason


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[keys.a]\ntyp = 'text'", "there is no setting keys.a.typ (there are type, kind,"),
        ("[keys.goals.trip]\ntype = 'text'", "a key with a dot in it needs quotes"),
        ("[keys.a]\ntype = 'string'", "keys.a.type: input should be 'any', 'text',"),
        ("[keys.a]\ncritical = 'yes'", "keys.a.critical: input should be a valid boolean"),
        ("[keys.a]\naliases = ['B']\n[keys.b]", "'b' stands for both a and b"),
        ("[keys.a]\nmin = 1", "min and max need type"),
        ("[keys.a]\ntype = 'number'\nvalues = ['x']", "keys.a.values: a must be a number"),
        ("[keys.'a.*']\naliases = ['b']", "a pattern can't have aliases"),
        ("half_life = 'soon'", "half_life: it must be a number of seconds"),
        ("keys = 3", "keys: input should be a valid dictionary"),
        ("[keys", "it is not TOML"),
    ],
)
def test_a_fault_is_named(tmp_path, text, reason):
    with pytest.raises(Refusal, match=re.escape(reason)):
        read(tmp_path, text)
