"""The type that a job declares for its arguments, in the process that has the job's code."""

import json
from functools import cache
from typing import Any, get_origin

import msgspec

from pgsched._model.arguments import INVALID_ARGS
from pgsched._model.arguments.checking import find_misfit, place_of
from pgsched._model.arguments.schemas import schema_of
from pgsched._values.errors import DeclarationError, InvalidRequestError
from pgsched._values.quoting import quoted
from pgsched._values.text import encode_json

_WANTED = "args_type takes a dataclass, a TypedDict or a model of Pydantic 2"


class ArgsType:
    def __init__(self, cls: Any) -> None:
        if isinstance(cls, str):
            raise DeclarationError(
                f"{_WANTED}, not the text {quoted(cls)}. Give the class, in the job's code.",
                field="args_type",
            )
        try:
            schema = schema_of(cls) if isinstance(get_origin(cls) or cls, type) else None
            if schema is None:
                raise DeclarationError(f"{_WANTED}, not {quoted(cls)}.", field="args_type")
            self.schema = encode_json(schema, "Its schema")
            self._decoder = msgspec.json.Decoder(cls, dec_hook=_build_pydantic)
        except (TypeError, NameError, RuntimeError, InvalidRequestError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            fix = " Define or import it before the job." * isinstance(error, NameError)
            raise DeclarationError(
                f"args_type cannot be {getattr(cls, '__name__', cls)}: {reason}.{fix}",
                field="args_type",
            ) from None
        self.cls = cls
        self.name: str = cls.__name__

    def build(self, text: str | None) -> Any:
        """The stored arguments as this type. Raises an InvalidRequestError if they do not fit."""
        if misfit := find_misfit(text, self.schema):
            raise InvalidRequestError(misfit, code=INVALID_ARGS)
        try:
            return self._decoder.decode("{}" if text in (None, "null") else text)
        except msgspec.ValidationError as error:  # from the type's own validators
            reason = str(error).replace("`$", "`args").rstrip(".")
            raise InvalidRequestError(
                f"{self.name} refused the arguments: {reason}.", code=INVALID_ARGS
            ) from None


def _build_pydantic(cls: type, value: object) -> object:
    from pydantic import ValidationError

    try:
        # From JSON, as only then does a strict model take a date or a UUID as text.
        return _adapter(cls).validate_json(json.dumps(value))
    except ValidationError as error:
        first = error.errors()[0]
        place = place_of(first["loc"], "").removeprefix(".")
        raise ValueError(f"{place}: {first['msg']}" if place else first["msg"]) from None


@cache
def _adapter(cls: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(cls)
