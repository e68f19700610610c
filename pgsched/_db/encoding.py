"""Text for a database whose encoding, such as LATIN1, lacks some characters.

One statement carries the text of many runs, and the server refuses all of it for one character.
"""

import codecs
from collections.abc import Callable
from functools import cache
from typing import Any

from pgsched._db.statements import Query

# The parameters, by name, that carry text for people to read. What does not fit is escaped.
_MESSAGES = frozenset(
    {"error", "errors", "problem", "problems", "entry_problem", "reason", "tenant_zones"}
    | {"message", "messages"}
)
# Those that carry ids. An escaped id would be another tenant's, so it is sent as null instead.
_IDS = frozenset({"tenant_ids"})


def fitted(query: Query, encoding: str) -> Query:
    """The query, with messages and ids that a database in this encoding accepts."""
    if _codec(encoding) is None:
        return query
    parameters = dict(query.parameters)
    for name in _MESSAGES & parameters.keys():
        parameters[name] = _each(parameters[name], lambda text: escaped(text, encoding))
    for name in _IDS & parameters.keys():
        parameters[name] = _each(parameters[name], lambda id: id if fits(id, encoding) else None)
    return Query(query.statement, parameters)


def fits(text: str, encoding: str) -> bool:
    return escaped(text, encoding) == text


def escaped(text: str, encoding: str) -> str:
    """The text, with a backslash escape for each character that the encoding lacks."""
    codec = _codec(encoding)
    return text if codec is None else text.encode(codec, "backslashreplace").decode(codec)


def _each(value: Any, change: Callable[[str], str | None]) -> Any:
    if isinstance(value, list | tuple):
        return [_each(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


@cache
def _codec(encoding: str) -> str | None:
    """Python's name for the encoding. None for one that takes any text, or that Python lacks."""
    if encoding in ("UTF8", "SQL_ASCII"):
        return None
    try:
        return codecs.lookup(encoding.replace("WIN", "cp").replace("KOI8", "koi8_")).name
    except LookupError:
        return None
