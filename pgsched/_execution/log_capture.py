"""Hands each log record to the kept log of the run that made it."""

import logging
from functools import cache, wraps

from pgsched._execution.execution import CURRENT


@cache
def capture_log_records() -> None:
    """Called for the first run that keeps logs, so that other programs pay nothing.

    A handler on the root logger would miss loggers that do not propagate, and would make
    ``basicConfig`` do nothing. This also sees a record after filters have redacted it.
    """
    call_handlers = logging.Logger.callHandlers

    @wraps(call_handlers)
    def call_handlers_and_keep(self: logging.Logger, record: logging.LogRecord) -> None:
        try:
            call_handlers(self, record)
        finally:
            execution = CURRENT.get()
            if execution is not None and (log := execution._attempt.log) is not None:
                log.add(record)

    logging.Logger.callHandlers = call_handlers_and_keep  # type: ignore[method-assign]
