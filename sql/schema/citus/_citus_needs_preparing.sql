-- Whether the database has Citus data nodes that _prepare_for_citus has not been run for.
create or replace function pgsched._citus_needs_preparing() returns boolean language plpgsql stable as $$
begin
    if to_regclass('pg_catalog.pg_dist_node') is null then
        return false;
    end if;
    return exists (select from pg_catalog.pg_dist_node where groupid <> 0) and not exists (
        select from pg_catalog.pg_dist_partition where logicalrelid = to_regclass('pgsched._two_phases'));
end $$;
