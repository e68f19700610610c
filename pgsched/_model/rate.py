"""How often a job may start."""

import re
from dataclasses import dataclass
from datetime import timedelta

from pgsched._values.durations import format_duration, parse_duration
from pgsched._values.errors import DeclarationError
from pgsched._values.quoting import quoted
from pgsched._values.readers import read_flag

MAX_STARTS = 1_000_000
SHORTEST_WINDOW, LONGEST_WINDOW = timedelta(milliseconds=10), timedelta(days=31)
_FORM = re.compile(r"\s*([0-9]{1,3}(?:[,_][0-9]{3})+|[0-9]{1,18})\s*(?:/|per\b)\s*(\S.*?)\s*", re.I)
_NAME = re.compile(r"[a-z0-9._-]{1,100}")


@dataclass(frozen=True, init=False)
class Rate:
    """The most starts in any window of a given length, over all workers. Retries count too.

    Args:
        limit: Such as "20/s", "100/m" or "5/10s".
        name: Jobs that give the same name share the rate. If they disagree, all their limits hold.
        per_tenant: Count each tenant's starts apart.
    """

    starts: int
    per: timedelta
    name: str | None
    per_tenant: bool

    def __init__(self, limit: str, name: str | None = None, per_tenant: bool = False) -> None:
        starts, per = _read_limit(limit)
        object.__setattr__(self, "starts", starts)
        object.__setattr__(self, "per", per)
        object.__setattr__(self, "name", None if name is None else _read_name(name))
        object.__setattr__(self, "per_tenant", read_flag(per_tenant, "per_tenant"))

    def __str__(self) -> str:
        return f"{self.starts}/{format_duration(self.per)}"


def read_rate(value: object, field: str) -> Rate:
    if isinstance(value, Rate):
        return value
    if isinstance(value, dict) and value.keys() <= {"limit", "name", "per_tenant"}:
        return Rate(value.get("limit", ""), value.get("name"), value.get("per_tenant", False))
    return Rate(value)  # type: ignore[arg-type]


def _read_limit(limit: object) -> tuple[int, timedelta]:
    if not (parts := _FORM.fullmatch(limit) if isinstance(limit, str) else None):
        raise _wrong(limit, 'must be a whole number of starts in a time, such as "20/s" or "5/10s"')
    starts, window = int(re.sub("[,_]", "", parts[1])), parts[2]
    if window == "M":
        raise _wrong(limit, 'is ambiguous. Write "/m" for a minute, or "/30d" for a month')
    try:
        per = parse_duration(window if window[0].isdigit() else f"1{window}", "rate")
    except DeclarationError:
        raise _wrong(limit, 'needs a time after the "/": s, m, h, d, or one such as 10s') from None
    if not 1 <= starts <= MAX_STARTS:
        raise _wrong(limit, f"must allow 1 to {MAX_STARTS:,} starts. To stop a job, use pause")
    if not SHORTEST_WINDOW <= per <= LONGEST_WINDOW:
        raise _wrong(limit, "must count over a time from 10ms to 31d")
    return starts, per


def _read_name(name: object) -> str:
    text = str(name).strip().lower()
    if not _NAME.fullmatch(text):
        raise DeclarationError(
            "A rate's name has 1 to 100 letters, digits, dots, hyphens and underscores, "
            f"not {quoted(name)}.",
            field="rate",
        )
    return text


def _wrong(limit: object, rule: str) -> DeclarationError:
    return DeclarationError(f"rate {quoted(limit)} {rule}.", field="rate")
