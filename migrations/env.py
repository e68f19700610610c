"""Alembic's entry point. `pgsched migrate` hands it a connection that holds the migration lock."""

from alembic import context

context.configure(
    connection=context.config.attributes.get("connection"),
    dialect_name="postgresql",
    dialect_opts={"paramstyle": "named"},
    version_table="_alembic_version",
    version_table_schema="pgsched",
)
with context.begin_transaction():
    context.run_migrations()
