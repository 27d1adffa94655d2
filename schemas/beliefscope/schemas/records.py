"""The schemas' records as JSON data and back, with nothing but the standard library."""

from dataclasses import MISSING, Field, fields, is_dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from beliefscope.schemas.belief import Json

T = TypeVar("T")


def to_data(value: object) -> Json:
    """As `default` for a JSON encoder. Fields that hold their default are left out."""
    if isinstance(value, datetime):
        return value.isoformat()
    record: Any = type(value)
    defaults = _defaults_of(record)
    return {
        name: held for name, default in defaults if (held := getattr(value, name)) is not default and held != default
    }


def from_data(record: type[T], data: Json) -> T:
    """Raises ValueError, naming the field at fault. Fields that the record lacks are skipped."""
    return cast(T, _read(record, data, record.__name__.lower()))


@cache
def _defaults_of(record: Any) -> list[tuple[str, object]]:
    if not is_dataclass(record):
        raise TypeError(f"{record.__name__} has no JSON form")
    return [(field.name, MISSING if field.name == "op" else _default_of(field)) for field in fields(record)]


def _default_of(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _read(wanted: Any, data: Json, where: str) -> Any:
    origin, inner = get_origin(wanted), get_args(wanted)
    if wanted is Any or type(data) is wanted or (wanted is float and type(data) is int):
        return data
    if origin is Literal and data in inner:
        return data
    if origin in (Union, UnionType):
        return _one_of(inner, data, where)
    if origin in (list, tuple) and isinstance(data, list):
        return origin(_read(inner[0], item, f"{where}[{at}]") for at, item in enumerate(data))
    if origin is dict and isinstance(data, dict):
        return {key: _read(inner[1], item, where) for key, item in data.items()}
    if wanted is datetime and isinstance(data, str):
        return datetime.fromisoformat(data)
    if isinstance(wanted, type) and is_dataclass(wanted) and isinstance(data, dict):
        hints, required = _fields_of(wanted)
        if lacking := [name for name in required if name not in data]:
            raise ValueError(f"{where} has no {lacking[0]}")
        return wanted(**{name: _read(hints[name], data[name], f"{where}.{name}") for name in hints if name in data})
    raise ValueError(f"{where} can't be a {type(data).__name__} such as this one")


def _one_of(choices: tuple[Any, ...], data: Json, where: str) -> Any:
    if data is None and NoneType in choices:
        return None
    faults = []
    for choice in choices:
        try:
            return _read(choice, data, where)
        except ValueError as fault:
            faults.append(fault)
    raise faults[0]


@cache
def _fields_of(record: Any) -> tuple[dict[str, Any], list[str]]:
    required = [each.name for each in fields(record) if each.default is each.default_factory is MISSING]
    return get_type_hints(record), required
