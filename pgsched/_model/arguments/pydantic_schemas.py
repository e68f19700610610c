"""A Pydantic model as a JSON Schema. Only a program that has such a model imports this."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

_DOCUMENTATION = ("title", "description", "default", "examples", "deprecated")
_HOLDS_SCHEMAS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties")
_HOLDS_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs")


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        number = super().decimal_schema(schema)["anyOf"][0]  # with its bounds
        return {**number, "type": ["string", "number"], "format": "decimal"}

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        zone = schema.get("tz_constraint")
        kind = f"{zone}-date-time" if zone in ("aware", "naive") else "date-time"
        return {"type": "string", "format": kind}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        """A model that says extra="ignore" itself means it. By default, it is only the default."""
        made = super().model_schema(schema)
        if schema["cls"].model_config.get("extra") == "ignore":
            made["additionalProperties"] = True
        return made


def pydantic_schema(cls: type, ref_template: str) -> dict[str, Any]:
    schema = TypeAdapter(cls).json_schema(ref_template=ref_template, schema_generator=_Generator)
    _tighten(schema)
    return schema


def _tighten(schema: object) -> None:
    """Remove the documentation, and refuse unknown fields."""
    if isinstance(schema, list):
        for each in schema:
            _tighten(each)
    elif isinstance(schema, dict):
        for keyword in _DOCUMENTATION:
            schema.pop(keyword, None)
        if schema.get("format", "").startswith("uuid"):  # its version is left to the worker
            schema["format"] = "uuid"
        if "properties" in schema:
            schema.setdefault("additionalProperties", False)
        _tighten([schema.get(keyword) for keyword in _HOLDS_SCHEMAS])
        _tighten([list(schema.get(keyword, {}).values()) for keyword in _HOLDS_NAMED_SCHEMAS])
