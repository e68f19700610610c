"""A fresh, migrated database for each test, copied from one template."""

import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple
from urllib.parse import quote, urlencode

from pgsched._db.blocking import BlockingConnection
from pgsched._db.dsn import Dsn
from pgsched._db.schema import migrate
from pgsched._db.statements import Statement
from pgsched._dev.server import PrivatePostgres
from pgsched._values.errors import ConfigurationError

_SERVER = "PGSCHED_TEST_SERVER_URL"


class Databases(NamedTuple):
    server: Dsn
    template: str

    def fresh(self) -> AbstractContextManager[str]:
        """Gives its URL, and drops it afterwards."""
        return _database(self.server, self.template)


@contextmanager
def open_databases() -> Iterator[Databases]:
    """On the server that the environment names for tests, or else on a private one."""
    with ExitStack() as stack:
        if not (url := os.environ.get(_SERVER, "").strip()):
            url = stack.enter_context(PrivatePostgres(settings={"fsync": "off"})).url
        try:
            server = Dsn.parse(url)
        except ConfigurationError as error:
            raise ConfigurationError(f"{_SERVER}: {error}") from None
        template = Dsn.parse(stack.enter_context(_database(server, "template1")))
        migrate(template)
        yield Databases(server, template.parameters["dbname"])


@contextmanager
def _database(server: Dsn, template: str) -> Iterator[str]:
    name = f"pgsched_test_{secrets.token_hex(8)}"
    _execute(server, f"create database {name} template {template}")
    try:
        yield _url(server, name)
    finally:
        _execute(server, f"drop database if exists {name} with (force)")


def _execute(server: Dsn, text: str) -> None:
    connection = BlockingConnection(server, "pgsched tests", deadline=120)
    try:
        connection.fetch(Statement(text)())
    finally:
        connection.close()


def _url(server: Dsn, database: str) -> str:
    """In the usual form, which the application's other libraries read too."""
    rest = server.parameters
    rest.pop("dbname", None)
    user, password = (quote(rest.pop(name, ""), safe="") for name in ("user", "password"))
    login = f"{user}:{password}@" if password else f"{user}@" if user else ""
    address = ""
    if "host" in rest and not set(rest["host"]) & set("/,:"):  # not a socket, a list or IPv6
        address = ":".join(filter(None, (rest.pop("host"), rest.pop("port", ""))))
    query = urlencode(rest, quote_via=quote)
    return f"postgresql://{login}{address}/{database}?{query}".removesuffix("?")
