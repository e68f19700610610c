"""What the tests share, apart from the fixtures in conftest.py."""

from support.database import Database, with_parts
from support.processes import Process, free_port, require_program
from support.waiting import eventually, wait_for

__all__ = [
    "Database",
    "Process",
    "eventually",
    "free_port",
    "require_program",
    "wait_for",
    "with_parts",
]
