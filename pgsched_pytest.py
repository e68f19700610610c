"""The pytest plugin. It lies outside the package, so a test run that does not use it loads none."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pgsched._dev.databases import Databases


@pytest.fixture(scope="session")
def _pgsched_databases() -> Iterator["Databases"]:
    from pgsched._dev.databases import open_databases

    with open_databases() as databases:
        yield databases


@pytest.fixture
def pgsched_database(_pgsched_databases: "Databases") -> Iterator[str]:
    """The URL of a fresh, migrated PostgreSQL database. It is PGSCHED_DATABASE_URL for the test."""
    from pgsched._client.client import follow_environment

    with _pgsched_databases.fresh() as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGSCHED_DATABASE_URL", url)
        follow_environment()
        yield url
        follow_environment()
