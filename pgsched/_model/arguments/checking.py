"""Holds stored arguments against a JSON Schema, and says in plain words what does not fit."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from functools import lru_cache, partial
from itertools import islice
from typing import Annotated, Any
from uuid import UUID

import msgspec
from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from referencing import Registry

from pgsched._values.errors import suggestion
from pgsched._values.quoting import quoted

_MOST_PROBLEMS = 5  # in one message
_MOST_LISTED = 20  # choices or fields
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a dict",
    "null": "null",
}
_FORMATS: dict[str, tuple[Any, str]] = {
    "date-time": (datetime, 'a datetime, such as "2026-03-02T09:00:00Z"'),
    "aware-date-time": (
        Annotated[datetime, msgspec.Meta(tz=True)],
        'a datetime with an offset, such as "2026-03-02T09:00:00Z"',
    ),
    "naive-date-time": (
        Annotated[datetime, msgspec.Meta(tz=False)],
        'a datetime with no offset, such as "2026-03-02T09:00:00"',
    ),
    "date": (date, 'a date, such as "2026-03-02"'),
    "time": (time, 'a time of day, such as "09:00:00"'),
    "duration": (timedelta, 'a length of time, such as "PT90S"'),
    "uuid": (UUID, "a UUID"),
    "decimal": (Decimal, 'a decimal number, such as "19.99"'),
}
_NUMBER_BOUNDS = {
    "minimum": "be at least {}",
    "maximum": "be at most {}",
    "exclusiveMinimum": "be more than {}",
    "exclusiveMaximum": "be less than {}",
}
_BOUNDS = _NUMBER_BOUNDS | {
    "minLength": "have a length of at least {}",
    "maxLength": "have a length of at most {}",
    "minItems": "have a length of at least {}",
    "maxItems": "have a length of at most {}",
    "pattern": "match {}",
}


def find_misfit(text: str | None, schema: str) -> str | None:
    """Why the arguments do not fit, or None. No arguments count as an empty dict."""
    validator = _validator(schema)
    try:
        args = json.loads(text or "null")
        errors = validator.iter_errors({} if args is None else args)
        found = dict.fromkeys(islice(_problems(errors), _MOST_PROBLEMS))
    except (RecursionError, ValueError):  # jsonb holds more than Python reads
        found = {"They are nested too deeply, or hold a number with thousands of digits.": None}
    if not found:
        return None
    return " ".join([f"The arguments do not fit {validator.schema['title']}.", *found])


def place_of(path: Iterable[str | int], root: str = "args") -> str:
    """Such as ``args.lines[2].price``."""
    return root + "".join(
        f".{step}" if str(step).isidentifier() and len(str(step)) < 100 else f"[{quoted(step)}]"
        for step in path
    )


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    # 3.0 is no whole number, as a worker could not make an int of it.
    types = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, v: type(v) is int)
    bounds = {keyword: partial(_bound, keyword) for keyword in _NUMBER_BOUNDS}
    kind = validators.extend(  # type: ignore[no-untyped-call]
        Draft202012Validator, {"pattern": _pattern, **bounds}, type_checker=types
    )
    formats = FormatChecker(())
    for name, (cls, _) in _FORMATS.items():
        formats.checks(name, msgspec.ValidationError)(partial(_reads_as, cls))
    # A schema comes from the database. With a registry of its own, it can make us fetch nothing.
    return kind(json.loads(schema), format_checker=formats, registry=Registry())


def _reads_as(cls: type, value: object) -> bool:
    if isinstance(value, str):
        msgspec.convert(value, cls)
    return True


def _pattern(*arguments: Any) -> Iterator[ValidationError]:
    """A pattern that only Pydantic's engine can read is left to the worker."""
    with suppress(re.error):
        yield from Draft202012Validator.VALIDATORS["pattern"](*arguments)


def _bound(
    keyword: str, validator: Any, bound: Any, value: Any, schema: Any
) -> Iterator[ValidationError]:
    """A Decimal is stored as text, to which JSON Schema itself applies no bound."""
    with suppress(InvalidOperation):  # it is no number, which the format's check reports
        if isinstance(value, str) and schema.get("format") == "decimal":
            bound, value = Decimal(str(bound)), Decimal(value)
        yield from Draft202012Validator.VALIDATORS[keyword](validator, bound, value, schema)


def _problems(errors: Iterable[ValidationError]) -> Iterator[str]:
    for error in errors:
        schema: Any = error.schema
        value: Any = error.instance
        path, keyword = error.absolute_path, str(error.validator)
        place = "a key of " * ("propertyNames" in error.schema_path) + place_of(path)
        if keyword == "additionalProperties":
            yield from _unknown_fields(path, value, list(schema.get("properties", ())))
        elif keyword == "required":
            missing = [name for name in schema["required"] if name not in value]
            yield from (f"{place_of([*path, name])} is missing." for name in missing)
        elif keyword in _BOUNDS:
            yield f"{place} must {_BOUNDS[keyword].format(schema[keyword])}, not {_shown(value)}."
        elif branch := _nearest_branch(error):
            yield from _problems(branch)
        elif keyword == "enum" or not ({"enum", "const"} & schema.keys() and keyword == "type"):
            yield from _wrong_value(error, place)


def _wrong_value(error: ValidationError, place: str) -> Iterator[str]:
    """Nothing for a rule that the worker is left to judge, such as that a set has no doubles."""
    causes = [each for each in error.context or [error] if _wanted(each)]
    if wanted := " or ".join(dict.fromkeys(map(_wanted, causes))):
        choices = [c for each in causes for c in _choices(each.schema) if isinstance(c, str)]
        hint = suggestion(error.instance[:100], choices) if isinstance(error.instance, str) else ""
        yield f"{place} must be {wanted}, not {_shown(error.instance)}.{hint}"


def _unknown_fields(path: Iterable[str | int], given: Any, known: list[str]) -> Iterator[str]:
    for name in (name for name in given if name not in known):
        hint = suggestion(name[:100], [each for each in known if each not in given])
        listed = f" The fields are {_listed(known)}." if known else ""
        yield f"{place_of([*path, name])} is not a field.{hint or listed}"


def _nearest_branch(error: ValidationError) -> list[ValidationError]:
    """For a union: the errors of the member that the value was meant as, if it is of that kind."""
    branches: dict[object, list[ValidationError]] = {}
    for each in error.context or ():
        branches.setdefault(each.relative_schema_path[0], []).append(each)
    near = [
        errors
        for errors in branches.values()
        if not any(_wanted(each) and not each.relative_path for each in errors)
    ]
    # A wrong constant is most likely the tag of another member.
    return min(near, key=lambda e: (sum(x.validator == "const" for x in e), len(e)), default=[])


def _wanted(error: ValidationError) -> str:
    """What a value of the wrong kind should have been. Empty for any other error."""
    schema: Any = error.schema
    if str(error.validator) not in ("type", "format", "enum", "const"):
        return ""
    if choices := _choices(schema):
        return "one of " * (len(choices) > 1) + _listed(choices)
    if schema.get("format") in _FORMATS:
        return _FORMATS[schema["format"]][1]
    types = schema["type"]
    return " or ".join(_TYPES[each] for each in ([types] if isinstance(types, str) else types))


def _choices(schema: Any) -> list[object]:
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def _listed(values: list[Any]) -> str:
    return ", ".join(map(_shown, values[:_MOST_LISTED])) + ", ..." * (len(values) > _MOST_LISTED)


def _shown(value: object) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else quoted(value)
