"""Reads the ontology file. docs/ontology.md gives its form."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from beliefscope.collector.errors import Refusal
from beliefscope.collector.formats.periods import seconds_in
from beliefscope.collector.formats.toml import read_toml
from beliefscope.schemas.belief import BeliefKind
from beliefscope.schemas.ontology import Ontology, Term, ValueType, is_pattern
from beliefscope.schemas.wire import MAX_NAME_LENGTH

_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
_HalfLife = Annotated[float, Field(gt=0), BeforeValidator(seconds_in)]


@dataclass(frozen=True, slots=True)
class Ontologies:
    default: Ontology = field(default_factory=Ontology)
    projects: dict[str, Ontology] = field(default_factory=dict)

    def of(self, project: str) -> Ontology:
        return self.projects.get(project, self.default)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _Key(_Table):
    type: ValueType = "any"
    kind: BeliefKind | None = None
    aliases: list[_Name] = []
    critical: bool = False
    values: list[Any] = []
    min: float | None = None
    max: float | None = None
    scope: Annotated[list[_Name], Field(min_length=1)] | None = None
    half_life: _HalfLife | None = None
    description: str = ""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if (self.min, self.max) != (None, None) and self.type not in ("number", "integer"):
            raise ValueError('min and max need type = "number" or "integer"')
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        if not all(isinstance(each, str | int | float) for each in self.values):
            raise ValueError("values must be texts, numbers, true or false")
        if self.critical and self.half_life:
            raise ValueError("a critical belief doesn't decay, so it can't have a half_life")
        return self

    def term(self) -> Term:
        given = self.model_dump().items()
        fields: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in given}
        return Term(**fields)


class _Project(_Table):
    keys: dict[_Name, _Key] = {}
    other_keys: bool | None = None
    half_life: _HalfLife | None = None


class _File(_Project):
    projects: dict[_Name, _Project] = {}


def read_ontologies(path: Path | None) -> Ontologies:
    """Raises Refusal, naming the field at fault."""
    if path is None:
        return Ontologies()
    try:
        file = _File.model_validate(read_toml(path))
        default = _ontology(Ontology(), file)
        return Ontologies(default, {name: _ontology(default, each) for name, each in file.projects.items()})
    except ValueError as error:
        reason = _fault(error) if isinstance(error, ValidationError) else error
        raise Refusal(f"The ontology file {path} can't be used: {reason}.") from None


def _ontology(base: Ontology, table: _Project) -> Ontology:
    keys, owners = base.keys | {name: each.term() for name, each in table.keys.items()}, dict[str, str]()
    for name, term in keys.items():
        if term.aliases and (is_pattern(name) or any(map(is_pattern, term.aliases))):
            raise ValueError(f"keys.{name}: a pattern can't have aliases, or be one")
        for spelling in (name, *term.aliases):
            if (owner := owners.setdefault(spelling.casefold(), name)) != name:
                raise ValueError(f"{spelling!r} stands for both {owner} and {name}")
        if reason := next(filter(None, (Ontology({name: term}).refusal(name, each) for each in term.values)), None):
            raise ValueError(f"keys.{name}.values: {reason}")
    other_keys = base.other_keys if table.other_keys is None else table.other_keys
    return Ontology(keys, other_keys, table.half_life or base.half_life)


def _fault(error: ValidationError) -> str:
    fault = error.errors(include_url=False)[0]
    where = ".".join(str(part)[:80] for part in fault["loc"])
    if fault["type"] != "extra_forbidden":
        message = re.sub(r"^Value error, | or instance of \w+$", "", fault["msg"])
        return f"{where}: {message[:1].lower()}{message[1:]}"
    is_key = "keys" in fault["loc"][:-1]
    if is_key and isinstance(fault["input"], dict):
        return f'there is no setting {where}; a key with a dot in it needs quotes, as in [keys."goals.trip"]'
    known = (_Key if is_key else _Project if len(fault["loc"]) > 1 else _File).model_fields
    return f"there is no setting {where} (there are {', '.join(known)})"
