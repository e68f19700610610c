"""The Django app, and what jobs need to use the ORM. It may be imported before Django is set up."""

import os
from collections.abc import Callable
from typing import Any

import django
from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.apps import apps
from django.conf import settings
from django.db import connections, reset_queries

from pgsched._execution.execution import JobExecution
from pgsched._values.errors import ConfigurationError
from pgsched.django._database import database_url

__all__ = ["database_url", "fresh_connections", "setup"]

_VARIABLE = "DJANGO_SETTINGS_MODULE"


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
