"""``args_type``: a job's type becomes a JSON Schema, which clients and workers check alike.

The libraries behind it are imported only when a job has a type.
"""

from typing import TYPE_CHECKING

from pgsched._values.errors import InvalidRequestError
from pgsched._values.json_values import stored_argument, stored_field
from pgsched._values.text import encode_json

if TYPE_CHECKING:
    from pgsched._model.arguments.declared import ArgsType

INVALID_ARGS = "INVALID_ARGS"


def read_args_type(value: object, field: str) -> "ArgsType":
    from pgsched._model.arguments.declared import ArgsType

    return ArgsType(value)


def encode_args(args: object, schema: str | None) -> str | None:
    """Arguments as they are stored. ``schema`` is that of the job's type, if it has one."""
    if args is None:
        return None
    return encode_json(args, "args", stored_argument if schema is None else stored_field)


def misfit_of(text: str | None, schema: str | None) -> str | None:
    """Why stored arguments do not fit a schema, in sentences. None if they do."""
    if schema is None:
        return None
    from pgsched._model.arguments.checking import find_misfit

    return find_misfit(text, schema)


def checked_args(args: object, schema: str | None, subject: str) -> str | None:
    """``encode_args`` for arguments that fit. The error for others opens with ``subject``."""
    text = encode_args(args, schema)
    if misfit := misfit_of(text, schema):
        raise InvalidRequestError(f"{subject}: {misfit}", code=INVALID_ARGS)
    return text
