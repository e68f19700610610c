"""Which databases have been refusing this process's logins, as they do after a password change."""

import time
from typing import NamedTuple

from pgsched._db.dsn import Dsn


class Refusals(NamedTuple):
    """Logins that were refused, with none accepted since. Times are from ``time.monotonic``."""

    first_at: float
    last_at: float
    reason: str


_refusals: dict[Dsn, Refusals] = {}


def note_accepted(dsn: Dsn) -> None:
    _refusals.pop(dsn, None)


def note_refused(dsn: Dsn, reason: str) -> None:
    now, earlier = time.monotonic(), _refusals.get(dsn)
    _refusals[dsn] = Refusals(earlier.first_at if earlier else now, now, reason)


def refusals(dsn: Dsn) -> Refusals | None:
    return _refusals.get(dsn)
