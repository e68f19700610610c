"""Warnings about a declaration: it is valid, but may not mean what its author meant.

The code that reads a value calls ``warn``. Code that knows what the value belongs to collects the
warnings, and shows them at the right time. A warning that nobody collects is logged at once.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple

logger = logging.getLogger("pgsched")


class DeclarationWarning(NamedTuple):
    code: str
    message: str

    def about(self, subject: str) -> "DeclarationWarning":
        """The same warning, opening with what it is about, such as ``Job "billing.export"``."""
        return DeclarationWarning(self.code, f"{subject}: {self.message}")


_collected: ContextVar[list[DeclarationWarning] | None] = ContextVar("warnings", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[DeclarationWarning]]:
    """Inside the block, warnings go into the list and not to the log."""
    found: list[DeclarationWarning] = []
    token = _collected.set(found)
    try:
        yield found
    finally:
        _collected.reset(token)


def warn(code: str, message: str) -> None:
    _for_process.report(DeclarationWarning(code, message))


class WarningLog:
    """Logs each warning once, unless it is being collected."""

    _MOST_REMEMBERED = 10_000

    def __init__(self) -> None:
        self._log_once = lru_cache(self._MOST_REMEMBERED)(self._log)

    def report(self, *warnings: DeclarationWarning) -> None:
        found = _collected.get()
        for warning in warnings:
            if found is None:
                self._log_once(warning.message)
            else:
                found.append(warning)

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """Report the warnings of a block as being about one subject, if the block succeeds."""
        with collecting_warnings() as found:
            yield
        self.report(*(warning.about(subject) for warning in dict.fromkeys(found)))

    @staticmethod
    def _log(message: str) -> None:
        logger.warning("%s", message)


_for_process = WarningLog()
