"""Log records as one line of JSON each."""

import json
import logging
from datetime import UTC, datetime

from pgsched._values.text import storable

_STANDARD = {*vars(logging.LogRecord("", 0, "", 0, "", (), None)), "message", "asctime"}
_LONGEST = 32_000


class JsonFormatter(logging.Formatter):
    """time, level, logger and message; then the run's fields, and whatever ``extra=`` gave."""

    def format(self, record: logging.LogRecord) -> str:
        line = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        opening = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": storable(record.getMessage(), _LONGEST),
        }
        if record.exc_info:
            line["exception"] = storable(self.formatException(record.exc_info), _LONGEST)
        fields = opening | line | opening
        try:
            return _encode(fields)
        except (ValueError, RecursionError):
            return _encode({name: _encodable(value) for name, value in fields.items()})


def _encode(value: object) -> str:
    return json.dumps(value, default=as_json, skipkeys=True, allow_nan=False)


def _encodable(value: object) -> object:
    """What JSON cannot hold, such as NaN or a cycle, becomes text, and the line is not lost."""
    try:
        _encode(value)
    except (ValueError, RecursionError):
        return str(value)
    return value


def as_json(value: object) -> object:
    return value.isoformat() if isinstance(value, datetime) else str(value)
