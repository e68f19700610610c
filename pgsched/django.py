"""Jobs that use Django's ORM: the set-up, and the ``around_run`` that looks after connections."""

import os
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

import django  # type: ignore[import-untyped]
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.apps import apps  # type: ignore[import-untyped]
from django.conf import settings  # type: ignore[import-untyped]
from django.db import connections, reset_queries  # type: ignore[import-untyped]

from pgsched._execution.execution import JobExecution
from pgsched._values.errors import ConfigurationError

__all__ = ["database_url", "fresh_connections", "setup"]

_VARIABLE = "DJANGO_SETTINGS_MODULE"
_TLS_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey")


def setup(settings_module: str | None = None) -> None:
    """Set Django up, unless it is. As in manage.py, DJANGO_SETTINGS_MODULE comes first."""
    if settings_module is not None:
        os.environ.setdefault(_VARIABLE, settings_module)
    if not (settings.configured or os.environ.get(_VARIABLE)):
        raise ConfigurationError(
            f'Django has no settings. Call setup("mysite.settings"), or set {_VARIABLE}.'
        )
    if not apps.loading:  # which stays true once they have loaded
        django.setup()


def database_url(alias: str = "default") -> str:
    """The address, login and TLS options of one of Django's DATABASES, for ``Scheduler(url)``."""
    if alias not in connections or connections[alias].vendor != "postgresql":
        raise ConfigurationError(
            f'DATABASES has no PostgreSQL database "{alias}". Name one, or give Scheduler a URL.'
        )
    given = connections.settings[alias]
    query = {name.lower(): given[name] for name in ("HOST", "PORT", "USER", "PASSWORD")}
    query |= {name: given["OPTIONS"].get(name) for name in _TLS_OPTIONS}
    encoded = urlencode({name: value for name, value in query.items() if value}, quote_via=quote)
    return f"postgresql:///{quote(given['NAME'], safe='')}?{encoded}"


class _Run:
    """Django keeps a connection for each thread, and only a request's end would replace it."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _close()

    async def __aenter__(self) -> None:
        # As for an ASGI request: this run's queries get a thread, and so a connection, to itself.
        self._thread = ThreadSensitiveContext()
        await self._thread.__aenter__()  # type: ignore[no-untyped-call]

    async def __aexit__(self, *raised: object) -> None:
        try:
            await sync_to_async(_close)()
        finally:
            await self._thread.__aexit__(*raised)  # type: ignore[no-untyped-call]


def _close() -> None:
    reset_queries()
    connections.close_all()


class _FreshConnections:
    """Closes a run's connections as it ends, so that a dropped one never reaches a later run."""

    def __call__(self, execution: JobExecution) -> _Run:
        return _Run()

    def __reduce__(self) -> tuple[Callable[[], Any], tuple[()]]:
        return _in_child, ()


def _in_child() -> _FreshConnections:
    """Under ``isolation="process"``, this comes before the handler's module imports its models."""
    setup()
    return fresh_connections


fresh_connections = _FreshConnections()
