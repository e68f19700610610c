"""A user's value as an error message shows it."""

import json
import reprlib

_LONGEST = 100


def quoted(value: object) -> str:
    """Short, on one line, and free of the characters that a log or a text column refuses."""
    if not isinstance(value, str):
        brief = reprlib.Repr()
        brief.maxother = _LONGEST
        return brief.repr(value)
    text = value if len(value) <= _LONGEST else f"{value[:_LONGEST]}..."
    return json.dumps(text, ensure_ascii=not text.isprintable())
