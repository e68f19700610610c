"""Readers for option values. Each also takes text, as the environment gives it."""

from collections.abc import Sequence
from datetime import timedelta

from pgsched._values.durations import format_duration, parse_duration
from pgsched._values.errors import DeclarationError
from pgsched._values.spelling import correction

_TRUE = ("true", "t", "1", "yes", "y", "on")
_FALSE = ("false", "f", "0", "no", "n", "off")


def is_none(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("none", "null"))


def read_flag(value: object, field: str) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUE + _FALSE:
        raise DeclarationError(f"{field} must be true or false, not {value!r}.", field=field)
    return word in _TRUE


def read_count(value: object, field: str, *, least: int = 1, most: int) -> int:
    text = str(value).strip()
    if not (text.isascii() and text.isdigit() and len(text) < 19 and least <= int(text) <= most):
        raise DeclarationError(
            f"{field} must be a whole number from {least} to {most:,}, not {value!r}.", field=field
        )
    return int(text)


def read_choice(value: object, field: str, choices: Sequence[str]) -> str:
    word = "-".join(str(value).lower().replace("_", " ").split())
    if word not in choices:
        listed = ", ".join(f'"{choice}"' for choice in choices)
        raise DeclarationError(
            f"{field} must be one of {listed}, not {value!r}.{correction(word, choices)}",
            field=field,
        )
    return word


def read_length(value: object, field: str, *, least: float = 0.001) -> timedelta:
    length = parse_duration(value, field)
    if length.total_seconds() < least:
        shortest = format_duration(timedelta(seconds=least))
        raise DeclarationError(f"{field} must be at least {shortest}, not {value!r}.", field=field)
    return length


def refuse_unknown(given: Sequence[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise DeclarationError(f'unknown option "{name}".{correction(name, known)}', field=name)
