-- Runs a statement that gives tenants, with $1 and $2 as its parameters. Citus cannot plan most of
-- our statements once they name one of its tables. Behind this call, it plans the reading alone.
-- Locks: the directory, to read it.
create or replace function pgsched._read_directory(statement text, wanted text[], most bigint)
returns table (id text, zone text, calendar text)
language plpgsql stable set enable_seqscan = on set enable_bitmapscan = on set jit = off as $$
begin
    return query execute statement using wanted, most;
end $$;
