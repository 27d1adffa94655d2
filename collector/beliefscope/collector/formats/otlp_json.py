"""Stored attributes in OTLP's JSON form."""

from beliefscope.schemas.belief import Json

_FIELD_OF_TYPE = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}


def pairs_of(values: dict[str, Json]) -> Json:
    return [{"key": key, "value": _value(value)} for key, value in values.items()]


def _value(value: Json) -> Json:
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs_of(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    field = _FIELD_OF_TYPE.get(type(value))
    return {field: str(value) if field == "intValue" else value} if field else {}
