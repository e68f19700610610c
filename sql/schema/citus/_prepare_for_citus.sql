-- Makes complete(on=) and save_progress(on=) atomic with writes to data nodes: see
-- _commit_in_two_phases. Without such nodes it adds nothing, so runs there pay nothing.
-- Locks: the history and the progress, against writes, if there is anything to do.
create or replace function pgsched._prepare_for_citus() returns void language plpgsql as $$
declare
    propagation text := current_setting('citus.enable_ddl_propagation', true);
begin
    if not pgsched._citus_needs_preparing() then
        return;
    end if;
    if not exists (select from pg_catalog.pg_dist_node where groupid = 0) then
        raise exception 'Citus does not know its coordinator''s address. Run: select citus_set_coordinator_host(''HOST'', PORT); Then migrate again.'
            using errcode = 'PS003';
    end if;
    create or replace trigger _commit_in_two_phases after insert on pgsched.runs
        for each row when (new.in_transaction) execute function pgsched._commit_in_two_phases();
    create or replace trigger _commit_in_two_phases after insert on pgsched._progress
        for each row execute function pgsched._commit_in_two_phases();
    drop table if exists pgsched._two_phases;  -- a restored dump has it as a plain table
    create table pgsched._two_phases (unused boolean);
    grant delete on pgsched._two_phases to public;
    perform set_config('citus.enable_ddl_propagation', 'on', true);
    perform pg_catalog.citus_add_local_table_to_metadata('pgsched._two_phases');
    perform set_config('citus.enable_ddl_propagation', propagation, true);
end $$;
