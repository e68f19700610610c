"""Version 2 of the pgsched schema. Going back leaves the schema, and its history, in place."""

from typing import Any

from django.db import migrations

import pgsched


def upgrade(_apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor == "postgresql":  # a project's tests may use SQLite
        pgsched.migrate(on=schema_editor.connection, to=2)


class Migration(migrations.Migration):  # type: ignore[misc]
    operations = (migrations.RunPython(upgrade, migrations.RunPython.noop),)
