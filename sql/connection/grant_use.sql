-- Lets a role run workers and clients, now and after later migrations by the same owner.
-- Keeps true: the role can change neither the schema nor the record of its version.
grant usage on schema pgsched to {{role}};
grant select, insert, update, delete on all tables in schema pgsched to {{role}};
grant usage on all sequences in schema pgsched to {{role}};
grant execute on all functions in schema pgsched to {{role}};
revoke insert, update, delete on pgsched._schema, pgsched._alembic_version from {{role}};
alter default privileges in schema pgsched grant select, insert, update, delete on tables to {{role}};
alter default privileges in schema pgsched grant usage on sequences to {{role}};
alter default privileges in schema pgsched grant execute on functions to {{role}};
