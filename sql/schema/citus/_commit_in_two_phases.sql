-- Citus does not count writes to plain tables. If a transaction's other writes all went to one data
-- node, it commits there first, and a failure just then would keep them and lose the run's record.
-- A statement on a table that Citus manages on the coordinator makes it commit in two phases.
-- The table is always empty. Locks: nothing that another run wants.
create or replace function pgsched._commit_in_two_phases() returns trigger language plpgsql as $$
begin
    delete from pgsched._two_phases;
    return null;
end $$;
