"""What ``"pgsched.django"`` in INSTALLED_APPS stands for."""

from importlib.util import find_spec
from typing import Any

from django.apps import AppConfig
from django.core import checks

from pgsched.django._database import find_alias


class PgschedConfig(AppConfig):  # type: ignore[misc]
    name = "pgsched.django"
    label = verbose_name = "pgsched"

    def ready(self) -> None:
        checks.register(_check_driver)


def _check_driver(**_: Any) -> list[checks.CheckMessage]:
    if not (find_spec("psycopg2") and find_alias()):
        return []
    from django.db.backends.postgresql.psycopg_any import is_psycopg3

    switched = checks.Warning(
        "psycopg2 is installed, but Django is using psycopg 3, which pgsched needs and Django "
        "prefers.",
        hint="Code that imports psycopg2 for its errors, ranges or extras must import psycopg "
        "instead. Then uninstall psycopg2, or add this id to SILENCED_SYSTEM_CHECKS.",
        id="pgsched.W001",
    )
    return [switched] if is_psycopg3 else []
