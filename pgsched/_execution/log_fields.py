"""Puts a run's fields on every log record made below its handler."""

import logging
from typing import Any

from pgsched._execution.execution import CURRENT
from pgsched._execution.internals import is_asked_by_make_record

FIELDS = ("job", "tenant_id", "scheduled_at", "correlation_id", "actor")


class _Fields(dict[str, Any]):
    """A record's attributes. logging refuses an ``extra=`` key that it finds among them, and
    ``extra={"tenant_id": ...}`` must not start to raise just because it is called from a job.
    """

    def __contains__(self, key: object) -> bool:
        if key in FIELDS and is_asked_by_make_record():
            return False
        return super().__contains__(key)


class _Stamper:
    def __init__(self) -> None:
        self._make = logging.getLogRecordFactory()

    def __call__(self, *args: Any, **options: Any) -> logging.LogRecord:
        record = self._make(*args, **options)
        if (execution := CURRENT.get()) is not None:
            fields = {name: getattr(execution, name) for name in FIELDS}
            record.__dict__ = _Fields(fields | vars(record))
        return record


def stamp_log_records() -> None:
    """Changes no handler, level or format, and no record made outside a run."""
    if not isinstance(logging.getLogRecordFactory(), _Stamper):
        logging.setLogRecordFactory(_Stamper())
