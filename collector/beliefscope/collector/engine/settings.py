"""Reads the tuning file. docs/tuning.md gives its form."""

import difflib
import os
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from beliefscope.collector.analysis.tuning import Tuning
from beliefscope.collector.errors import Refusal
from beliefscope.collector.formats.toml import read_toml

_LISTS = ("ignore_keys", "trusted_sources", "untrusted_sources")
_RANGES: dict[str, tuple[float, float]] = {"confidence_leap": (0.01, 1.0), "flips": (2, 1000), "goal_moves": (2, 1000)}


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """Each model is a name on the Hugging Face Hub, or a folder."""

    embedding: str = "sentence-transformers/all-MiniLM-L6-v2"
    inference: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    same_topic: float = 0.4
    contradiction: float = 0.95


@dataclass(frozen=True, slots=True)
class Settings:
    default: Tuning = field(default_factory=Tuning)
    projects: dict[str, Tuning] = field(default_factory=dict)
    models: ModelChoice | None = None

    def of(self, project: str) -> Tuning:
        return self.projects.get(project, self.default)


def read_settings(path: Path, kinds: Collection[str]) -> Settings:
    """Raises Refusal, naming the field at fault."""
    try:
        return _settings(read_toml(path), kinds, path.parent)
    except ValueError as error:
        raise Refusal(f"The tuning file {path} can't be used: {error}.") from None


def _settings(data: dict[str, Any], kinds: Collection[str], folder: Path) -> Settings:
    _check_names(data, "", [*(each.name for each in fields(Tuning)), "projects", "semantic"])
    projects, models = _table(data.pop("projects", {}), "projects"), data.pop("semantic", None)
    default = _tuning(Tuning(), data, "", kinds)
    return Settings(
        default,
        {
            name: _tuning(default, _table(each, f"projects.{name}"), f"projects.{name}.", kinds)
            for name, each in projects.items()
        },
        None if models is None else _models(_table(models, "semantic"), folder),
    )


def _tuning(base: Tuning, data: dict[str, Any], where: str, kinds: Collection[str]) -> Tuning:
    _check_names(data, where, [each.name for each in fields(Tuning)])
    changes: dict[str, Any] = {}
    for name, value in data.items():
        if name in _LISTS:
            if not isinstance(value, list) or not all(isinstance(item, str) and item for item in value):
                raise ValueError(f"{where}{name} must be a list of names")
            changes[name] = (*getattr(base, name), *value)
        elif name == "min_score":
            scores = value if isinstance(value, dict) else {"all": value}
            _check_names(scores, f"{where}min_score.", [*kinds, "all"])
            own = {kind: _number(score, f"{where}min_score.{kind}", 0.0, 1.0) for kind, score in scores.items()}
            changes[name] = {**base.min_score, **own}
        else:
            changes[name] = _number(value, f"{where}{name}", *_RANGES[name])
    if both := sorted(set(data.get("trusted_sources", ())) & set(data.get("untrusted_sources", ()))):
        raise ValueError(f"{both[0]!r} is in both {where}trusted_sources and {where}untrusted_sources")
    return replace(base, **changes)


def _models(data: dict[str, Any], folder: Path) -> ModelChoice:
    _check_names(data, "semantic.", [each.name for each in fields(ModelChoice)])
    changes: dict[str, Any] = {}
    for name, value in data.items():
        if name in ("same_topic", "contradiction"):
            changes[name] = _number(value, f"semantic.{name}", 0.0, 1.0)
        elif not isinstance(value, str) or not value:
            raise ValueError(f"semantic.{name} must be a model's name or a folder")
        elif os.path.isdir(local := folder / os.path.expanduser(value)):  # unlike a Path's, these never raise
            changes[name] = str(local.resolve())
        elif value.startswith((".", "/", "~")):
            raise ValueError(f"semantic.{name} is {value!r}, and there is no such folder")
        else:
            changes[name] = value
    return ModelChoice(**changes)


def _table(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be a table, as in [{where}]")
    return value


def _number(value: object, where: str, lowest: float, highest: float) -> float:
    whole = isinstance(lowest, int)
    if (
        isinstance(value, bool)
        or not isinstance(value, int if whole else int | float)
        or not lowest <= value <= highest
    ):
        raise ValueError(f"{where} must be a {'whole ' * whole}number from {lowest:g} to {highest:g}")
    return value


def _check_names(data: dict[str, Any], where: str, known: list[str]) -> None:
    for name in data:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            hint = f"did you mean {near[0]}" if near else f"there are {', '.join(known)}"
            raise ValueError(f"there is no setting {where + name[:80]!r} ({hint}{'?' * bool(near)})")
