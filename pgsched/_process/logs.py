"""A worker's log, as text or as JSON."""

import logging
import time

from pgsched._execution.execution import CURRENT
from pgsched._execution.json_log import JsonFormatter
from pgsched._values.text import storable


class _Text(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def formatMessage(self, record: logging.LogRecord) -> str:
        scope = ""
        if CURRENT.get() is not None and record.name != "pgsched":
            tenant = getattr(record, "tenant_id", None)
            scope = f"[{getattr(record, 'job', '')}{f' {tenant!r}' if tenant else ''}] "
        moment = self.formatTime(record, "%Y-%m-%dT%H:%M:%SZ")
        # Indented, so that nothing in a message can pass for a line of its own.
        message = record.message.replace("\r", "").replace("\n", "\n    ").replace("\x1b", "\\x1b")
        return f"{moment} {record.levelname:<7} {scope}{message}"

    def format(self, record: logging.LogRecord) -> str:
        return storable(super().format(record), 32_000)


def configure(style: str | None, level: str | None) -> None:
    """An application that has set up its own logging keeps it, unless a format is asked for."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if style == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=style is not None)
    if level is not None:
        logging.getLogger().setLevel(level.upper())
    logging.getLogger("alembic").setLevel(logging.WARNING)
