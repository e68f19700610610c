"""For the env.py of an application's own Alembic migrations."""

from collections.abc import Mapping
from typing import Any

__all__ = ["include_name"]


def include_name(name: str | None, type_: str, parent_names: Mapping[Any, Any]) -> bool:
    """Give this to ``context.configure``, and autogenerate leaves pgsched's tables alone."""
    return (name if type_ == "schema" else parent_names.get("schema_name")) != "pgsched"
