"""Corrections for a mistyped option or value.

A word that only looks like another may mean the opposite ("disallow" and "allow"). So a correction
is offered only for one slip of the fingers, another ending, or a known synonym.
"""

import re
from collections.abc import Iterable

_ENDINGS = ("ly", "ed", "ing")
# What other schedulers, and plain English, call our options and values.
_SYNONYMS = {
    "daily": "day",
    "annually": "year",
    "tz": "time_zone",
    "zone": "time_zone",
    "crontab": "cron",
    "interval": "every",
    "rule": "rrule",
    "recurrence": "rrule",
    "rundate": "at",
    "eta": "at",
    "dtstart": "starts_at",
    "startdate": "starts_at",
    "enddate": "ends_at",
    "until": "ends_at",
    "retries": "retry",
    "expires": "expires_after",
    "timelimit": "timeout",
    "misfiregracetime": "late_after",
    "tenant": "per-tenant",
}


def correction(given: str, known: Iterable[str]) -> str:
    """`` Did you mean "x"?`` if exactly one known word is what was meant, or else nothing."""
    typed, words = _letters(given), list(known)
    meant = [word for word in words if _letters(word) == typed or _SYNONYMS.get(typed) == word]
    meant = meant or [word for word in words if _is_slip(typed, _letters(word))]
    return f' Did you mean "{meant[0]}"?' if len(meant) == 1 else ""


def _letters(word: str) -> str:
    return re.sub(r"[\s_-]", "", word.lower())


def _is_slip(typed: str, word: str) -> bool:
    """Whether one letter was added, dropped, changed or swapped, or an ending was added."""
    if any(typed in (word + ending, word + word[-1:] + ending) for ending in _ENDINGS):
        return True
    while typed and word and typed[0] == word[0]:
        typed, word = typed[1:], word[1:]
    swapped = word[1:2] + word[:1] + word[2:]
    return typed[1:] in (word, word[1:]) or typed in (word[1:], swapped)
