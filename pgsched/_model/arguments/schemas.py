"""A type as a JSON Schema, for programs that do not have the type.

msgspec reads the annotations. Its own schemas are not used, because they accept unknown fields and
any text as a datetime. A schema holds no documentation and no default, so only a change in what
fits changes the job's definition.
"""

from typing import Any

from msgspec import inspect

from pgsched._values.json_values import is_pydantic

Schema = dict[str, Any]

_SIMPLE: dict[type, Schema] = {
    inspect.AnyType: {},
    inspect.NoneType: {"type": "null"},
    inspect.BoolType: {"type": "boolean"},
    inspect.IntType: {"type": "integer"},
    inspect.FloatType: {"type": "number"},
    inspect.StrType: {"type": "string"},
    inspect.DateTimeType: {"type": "string", "format": "date-time"},
    inspect.DateType: {"type": "string", "format": "date"},
    inspect.TimeType: {"type": "string", "format": "time"},
    inspect.TimeDeltaType: {"type": "string", "format": "duration"},
    inspect.UUIDType: {"type": "string", "format": "uuid"},
    inspect.DecimalType: {"type": ["string", "number"], "format": "decimal"},
}
# From msgspec.Meta to JSON Schema.
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_TEXT_BOUNDS = {"min_length": "minLength", "max_length": "maxLength", "pattern": "pattern"}
_LIST_BOUNDS = {"min_length": "minItems", "max_length": "maxItems"}
_WITH_FIELDS = inspect.DataclassType | inspect.TypedDictType


def schema_of(cls: Any) -> Schema | None:
    """None for what is no type with fields. Raises TypeError for a field that JSON cannot hold."""
    writer = _Writer()
    if is_pydantic(cls):
        root = writer.pydantic(cls)
    elif isinstance(info := inspect.type_info(cls), _WITH_FIELDS):
        root = writer.write(info, "")
    else:
        return None
    return {"title": cls.__name__, **root, "$defs": writer.definitions}


class _Writer:
    """Each class is defined once under a number, so that a type may refer to itself."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._numbers: dict[object, str] = {}

    def write(self, info: inspect.Type, field: str) -> Schema:
        if type(info) in _SIMPLE:
            return _SIMPLE[type(info)] | _bounds(info, _BOUNDS | _TEXT_BOUNDS)
        match info:
            case inspect.Metadata():
                return self.write(info.type, field)
            case inspect.EnumType():
                return {"enum": [member.value for member in info.cls]}
            case inspect.LiteralType():
                return {"enum": list(info.values)}
            case inspect.UnionType():
                return {"anyOf": [self.write(each, field) for each in info.types]}
            case inspect.CollectionType():
                items = self.write(info.item_type, field)
                return {"type": "array", "items": items} | _bounds(info, _LIST_BOUNDS)
            case inspect.TupleType():
                parts = [self.write(each, field) for each in info.item_types]
                size = {"minItems": len(parts), "maxItems": len(parts)}
                return {"type": "array", "prefixItems": parts, **size}
            case inspect.DictType():
                values, keys = self.write(info.value_type, field), self._keys(info.key_type, field)
                return {"type": "object", "additionalProperties": values, "propertyNames": keys}
            case inspect.DataclassType() if is_pydantic(info.cls):  # msgspec would not validate it
                raise TypeError(f"{field} is a Pydantic dataclass. Make it a BaseModel")
            case inspect.DataclassType() | inspect.TypedDictType():
                return self._class(info)
            case inspect.CustomType() if is_pydantic(info.cls):
                return self.pydantic(info.cls)
        name = getattr(info, "cls", type(info)).__name__
        name = name if hasattr(info, "cls") else name.removesuffix("Type").lower()
        raise TypeError(f"{field} has the type {name}, which JSON cannot hold. Use str or an id")

    def _keys(self, info: inspect.Type, field: str) -> Schema:
        """In JSON, every key is text."""
        schema = self.write(info, field)
        if "enum" in schema:
            return {"enum": [str(value) for value in schema["enum"]]}
        if isinstance(info, inspect.IntType):
            return {"pattern": "^-?[0-9]+$"}
        return schema if schema.get("type") == "string" else {}

    def _class(self, info: inspect.DataclassType | inspect.TypedDictType) -> Schema:
        if info.cls not in self._numbers:
            self._numbers[info.cls] = number = str(len(self._numbers))
            fields = sorted(info.fields, key=lambda field: field.name)
            self.definitions[number] = {
                "type": "object",
                "properties": {
                    field.name: self.write(field.type, f'the field "{field.name}"')
                    for field in fields
                },
                "required": [field.name for field in fields if field.required],
                "additionalProperties": False,
            }
        return {"$ref": f"#/$defs/{self._numbers[info.cls]}"}

    def pydantic(self, cls: type) -> Schema:
        from pgsched._model.arguments.pydantic_schemas import pydantic_schema

        if cls not in self._numbers:
            self._numbers[cls] = number = str(len(self._numbers))
            schema = pydantic_schema(cls, f"#/$defs/{number}/$defs/{{model}}")
            self.definitions[number] = schema
        return {"$ref": f"#/$defs/{self._numbers[cls]}"}


def _bounds(info: inspect.Type, keywords: dict[str, str]) -> Schema:
    given = {keyword: getattr(info, name, None) for name, keyword in keywords.items()}
    return {keyword: value for keyword, value in given.items() if value is not None}
