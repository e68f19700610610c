"""The values that JSON has no type for, and how each is stored."""

import dataclasses
from collections.abc import Callable
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

Convert = Callable[[object], object]


def stored_value(value: object) -> object:
    """What stands for a value in arguments, progress and results. Raises TypeError for others."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID | Decimal):
        return str(value)
    raise TypeError(f"it holds a value of the type {type(value).__name__}")


def stored_argument(value: Any) -> object:
    """``stored_value``, and also dataclasses and Pydantic models."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return converted(fields, stored_field)
    if is_pydantic(type(value)):
        # Not in JSON mode, which would store a SecretStr as a row of stars.
        return converted(value.model_dump(by_alias=True, round_trip=True), _stored_pydantic_field)
    return stored_value(value)


def stored_field(value: object) -> object:
    """``stored_argument``, and also what only a declared type can read back."""
    if isinstance(value, set | frozenset):
        # Sorted, so that storing a schedule again does not count as a change.
        return sorted((converted(each, stored_field) for each in value), key=repr)
    if isinstance(value, time):
        return value.isoformat()
    if isinstance(value, timedelta):
        import msgspec

        return msgspec.to_builtins(value)  # as ISO 8601
    return stored_argument(value)


def _stored_pydantic_field(value: object) -> object:
    from pydantic_core import to_jsonable_python

    if hasattr(value, "get_secret_value"):
        raise TypeError("it holds a secret, which anyone who reads the history would see")
    try:
        return stored_field(value)
    except TypeError:  # such as a URL or a path
        return to_jsonable_python(value)


def is_pydantic(cls: object) -> bool:
    """Whether it is a model or dataclass of Pydantic 2, without importing that."""
    return isinstance(cls, type) and hasattr(cls, "__pydantic_core_schema__")


def converted(value: object, convert: Convert) -> Any:
    """The value in JSON's own types throughout, the keys of its dicts included."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {converted(key, stored_value): converted(v, convert) for key, v in value.items()}
    if isinstance(value, list | tuple):
        return [converted(each, convert) for each in value]
    return converted(convert(value), convert)
