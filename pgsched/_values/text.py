"""Users' values as PostgreSQL can store them, at a bounded size."""

import json
import re

from pgsched._values.errors import InvalidRequestError
from pgsched._values.json_values import Convert, converted, stored_value

MAX_JSON_BYTES = 65_536
MAX_ID_BYTES = 512

_ESCAPED_NUL = re.compile(r"(?<!\\)(?:\\\\)*\\u0000")
_PASSWORD = re.compile(
    r"(://[^\s:/@]*:)[^\s@]+(?=@)|(\bpassword\s*=\s*)(?:'[^'\n]*'|[^\s&]+)", re.IGNORECASE
)


def encode_json(value: object, what: str, convert: Convert = stored_value) -> str:
    """The value as JSON that jsonb accepts, or an error that opens with ``what``."""
    try:
        try:
            text = json.dumps(value, allow_nan=False, ensure_ascii=False)
        except TypeError:  # only then is the slower walk needed
            text = json.dumps(converted(value, convert), allow_nan=False, ensure_ascii=False)
        size = len(text.encode())
    except Exception as error:  # a container of the user's may raise anything
        raise InvalidRequestError(
            f"{what} cannot be stored as JSON: {storable(str(error), 200)}. "
            "Use dicts, lists, text, finite numbers, booleans, None, datetimes, dates, UUIDs, "
            "Decimals and enums."
        ) from None
    if size > MAX_JSON_BYTES:
        raise InvalidRequestError(
            f"{what} takes {size:,} bytes as JSON, and the limit is {MAX_JSON_BYTES:,}. "
            "Store the data in a table, and use its id."
        )
    if "\\u0000" in text and _ESCAPED_NUL.search(text):
        raise InvalidRequestError(f"{what} holds a NUL character, which PostgreSQL cannot store.")
    return text


def read_id(value: object, field: str) -> str:
    """A key or tenant id as text. Numbers and UUIDs are spelled as PostgreSQL casts them."""
    text = str(value)
    size = len(text.encode(errors="replace"))
    if not 1 <= size <= MAX_ID_BYTES:
        raise InvalidRequestError(f"{field} must have 1 to {MAX_ID_BYTES} bytes, and has {size:,}.")
    if _escaped(text) != text:
        raise InvalidRequestError(
            f"{field} holds a NUL or half a surrogate pair, which PostgreSQL cannot store."
        )
    return text


def storable(text: str, limit: int) -> str:
    """The text without passwords or what PostgreSQL refuses, its middle cut to fit the limit."""
    if len(text) > 4 * limit:
        text = text[: 2 * limit] + text[-2 * limit :]
    text = _escaped(_PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", text))
    if len(text) > limit:
        kept = (limit - 7) // 2
        text = f"{text[:kept]} [...] {text[-kept:]}"
    return text


def _escaped(text: str) -> str:
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
