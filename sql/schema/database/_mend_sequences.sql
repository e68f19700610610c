-- Moves each sequence that is behind its ids past them, and returns the names of those it moved.
-- Logical replication copies rows and not sequences, so after such a move they all start again.
-- It runs as the schema's owner, because a worker's role may use a sequence but not set it.
-- Locks: only when there is something to mend, an advisory lock against another mender.
-- Keeps true: a sequence never goes back, and a rollback does not undo the mending.
create or replace function pgsched._mend_sequences() returns setof text
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    -- More than others can draw between reading a sequence and setting it. It also covers the newest
    -- ids of the old database, whose rows may have been deleted before the move.
    margin constant bigint := 1000000;
    thorough boolean;
    behind boolean := false;
    checked record;
    highest bigint;
    drawn bigint;
begin
    -- The first pass, which is all that an ordinary start pays for, reads only the quick columns.
    foreach thorough in array array[false, true] loop
        for checked in
            select sequence, string_agg(format('(select max(%I) from %s)', name, relation), ', ') as maxima
            from pgsched._id_columns() where quick or thorough group by sequence order by sequence
        loop
            -- In this order: an id that is drawn meanwhile must not make the sequence look behind.
            execute format('select greatest(%s)', checked.maxima) into highest;
            execute format('select last_value - (not is_called)::integer from %s', checked.sequence) into drawn;
            continue when highest is null or highest <= drawn;
            behind := true;
            if thorough then
                perform setval(checked.sequence, highest + margin);
                return next checked.sequence::text;
            end if;
        end loop;
        exit when thorough or not behind;
        perform pg_advisory_xact_lock(hashtext('pgsched.sequences'), 0);
    end loop;
end $$;
