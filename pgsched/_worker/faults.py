"""Reporting the faults that a worker outlives."""

import logging
import time

from pgsched._db.failures import is_outage
from pgsched._values.errors import PgschedError
from pgsched._values.text import storable

_REPEAT_AFTER = 30.0
_MOST_TOPICS = 1_000

logger = logging.getLogger("pgsched")


def error_text(error: BaseException) -> str:
    """An error as one line that may be logged or stored."""
    text = str(error) if isinstance(error, PgschedError) else f"{type(error).__name__}: {error}"
    return storable(text, 1000)


class FaultLog:
    """Logs a lasting fault once in a while, and not on each try of each loop."""

    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}

    def report(self, where: str, error: BaseException) -> None:
        opening = "" if is_outage(error) else f"{where}: "  # an outage is one fault for all loops
        if time.monotonic() - self._logged_at.get(opening, float("-inf")) > _REPEAT_AFTER:
            if len(self._logged_at) > _MOST_TOPICS:
                self._logged_at.clear()
            self._logged_at[opening] = time.monotonic()
            trace = None if isinstance(error, PgschedError) else error
            logger.warning("%s%s (will try again)", opening, error_text(error), exc_info=trace)
