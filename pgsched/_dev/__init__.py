"""A private PostgreSQL for development and tests."""

from pgsched._dev.places import dev_directory
from pgsched._dev.server import PrivatePostgres

__all__ = ["PrivatePostgres", "dev_directory"]
