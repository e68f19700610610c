"""``keep_logs``: collects the last lines that each run logs."""

import logging
import re
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from pgsched._values.text import storable

MOST_LINES = 200
MOST_BYTES = 65_536
LONGEST_LINE = 8_000  # characters, with its traceback
_LONGEST_NAME = 200
# What a terminal would act on: control characters but for tab and newline, and bidi controls.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMATTER = logging.Formatter()


class Line(NamedTuple):
    at: float  # epoch seconds
    level: str
    logger: str
    message: str

    @property
    def size(self) -> int:
        return len(f"{self.level}{self.logger}{self.message}".encode())


class KeptLog:
    """The newest lines of one attempt. Any of its threads may add one."""

    def __init__(self, logger: str, now: Callable[[], float], *, only_if_failed: bool) -> None:
        self.only_if_failed = only_if_failed
        self.lines: deque[Line] = deque()
        self.dropped = 0  # earlier lines that had no room
        self.logger: logging.Logger = _RunLogger(logger, self)
        self._now = now
        self._bytes = 0
        self._is_open = True
        self._lock = threading.RLock()

    def add(self, record: logging.LogRecord) -> None:
        names = (_harmless(str(name), _LONGEST_NAME) for name in (record.levelname, record.name))
        line = Line(self._now(), next(names), next(names), _harmless(_text(record), LONGEST_LINE))
        with self._lock:
            if not self._is_open:  # a thread or a task has outlived its run
                return
            self.lines.append(line)
            self._bytes += line.size
            while len(self.lines) > MOST_LINES or self._bytes > MOST_BYTES:
                self._bytes -= self.lines.popleft().size
                self.dropped += 1

    def close(self, outcome: str) -> "KeptLog | None":
        """Take no more lines. Gives itself, if it has any that are wanted after this outcome."""
        with self._lock:
            self._is_open = False
        self.logger = logging.getLogger(self.logger.name)  # or the two would keep each other alive
        return self if self.lines and self.is_wanted(outcome) else None

    def is_wanted(self, outcome: str) -> bool:
        return outcome == "failed" or not self.only_if_failed


class _RunLogger(logging.Logger):
    """Stands in for the job's logger, and keeps INFO lines even where the program prints none."""

    def __init__(self, name: str, log: KeptLog) -> None:
        super().__init__(name)
        self.parent = self._real = logging.getLogger(name)
        self._kept = log

    def __getattr__(self, name: str) -> Any:
        """What a program's own class of logger adds."""
        return getattr(logging.getLogger(self.name), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return logging.getLogger, (self.name,)

    def isEnabledFor(self, level: int) -> bool:
        return level >= logging.INFO or super().isEnabledFor(level)

    def handle(self, record: logging.LogRecord) -> None:
        passed: object = self._real.filter(record)
        if not passed:
            return
        if isinstance(passed, logging.LogRecord):  # from Python 3.12, a filter may replace it
            record = passed
        if super().isEnabledFor(record.levelno) and not self._real.disabled:
            super().handle(record)
        else:
            self._kept.add(record)


def _text(record: logging.LogRecord) -> str:
    """As in logging itself, a record that cannot be formatted does not raise."""
    try:
        parts = [record.getMessage()]
        if record.exc_text or record.exc_info:
            parts.append(record.exc_text or _FORMATTER.formatException(record.exc_info))  # type: ignore[arg-type]
        return "\n".join([*parts, record.stack_info] if record.stack_info else parts)
    except Exception as error:
        place = f"{record.pathname}:{record.lineno}"
        return f"The line logged at {place} could not be formatted: {type(error).__name__}"


def _harmless(text: str, limit: int) -> str:
    text = storable(text, limit).replace("\r\n", "\n")
    escaped, count = _CONTROL.subn(lambda found: ascii(found[0])[1:-1], text)
    return storable(escaped, limit) if count else text
