import subprocess

import pytest

from support import Database


@pytest.fixture
def guest(postgres):
    """A role whose name needs quoting. Ask for it before a database, which must go first."""
    with Database(postgres.url) as admin:
        admin.execute("""create role "Shop-app" login password 'guest'""")
        yield {"user": "Shop-app", "password": "guest"}
        admin.execute('drop role "Shop-app"')


@pytest.fixture
def dump(postgres):
    """The pgsched schema of a database as pg_dump prints it, with its data and grants."""

    def dump(url):
        command = [postgres.bin / "pg_dump", "--schema=pgsched", url]
        lines = subprocess.check_output(command, text=True).splitlines()
        return [line for line in lines if not line.startswith("\\")]

    return dump


@pytest.fixture
def psql(postgres):
    """Runs a script as an administrator would, and stops at its first error."""

    def psql(url, script):
        command = [postgres.bin / "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url]
        return subprocess.run(command, input=script, text=True, capture_output=True)

    return psql
