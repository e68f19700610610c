"""Which of Django's databases holds pgsched, and how to reach it."""

import os
from urllib.parse import quote, urlencode

from django.db import DEFAULT_DB_ALIAS, connections, router

from pgsched._db.passwords import PasswordFunction
from pgsched._values.errors import ConfigurationError

URL_VARIABLE = "PGSCHED_DATABASE_URL"


def database_url(alias: str = "default") -> str:
    """The address, login and libpq options of one of Django's DATABASES, for ``Scheduler(url)``."""
    return _as_url(_parameters(alias))


def find_alias() -> str | None:
    """The first PostgreSQL database that the routers let pgsched migrate, "default" before all."""
    for alias in sorted(connections, key=lambda alias: alias != DEFAULT_DB_ALIAS):
        if connections[alias].vendor == "postgresql" and router.allow_migrate(alias, "pgsched"):
            return str(alias)
    return None


def project_url() -> str:
    """Where the commands connect."""
    return _given_url() or database_url(_required_alias())


def project_login() -> tuple[str, PasswordFunction | None]:
    """The same for a process that lasts: a database backend may have a new password each time."""
    if url := _given_url():
        return url, None
    alias = _required_alias()
    url = _as_url(_parameters(alias) | {"password": ""})
    return url, lambda: _parameters(alias).get("password", "")


def _given_url() -> str:
    return os.environ.get(URL_VARIABLE, "").strip()


def _required_alias() -> str:
    if (alias := find_alias()) is None:
        raise ConfigurationError(
            f"DATABASES has no PostgreSQL database for pgsched. Add one, or set {URL_VARIABLE}."
        )
    return alias


def _parameters(alias: str) -> dict[str, str]:
    """What Django connects with, less what is only for Django or its driver."""
    from psycopg.pq import Conninfo

    if alias not in connections or connections[alias].vendor != "postgresql":
        raise ConfigurationError(
            f'DATABASES has no PostgreSQL database "{alias}". Name one, or give Scheduler a URL.'
        )
    known = {option.keyword.decode() for option in Conninfo.parse(b"")} - {"client_encoding"}
    given = connections[alias].get_connection_params()
    return {
        name: str(value) for name, value in given.items() if name in known and value is not None
    }


def _as_url(parameters: dict[str, str]) -> str:
    query = {name: value for name, value in parameters.items() if value and name != "dbname"}
    database = quote(parameters.get("dbname", ""), safe="")
    return f"postgresql:///{database}?{urlencode(query, quote_via=quote)}"
