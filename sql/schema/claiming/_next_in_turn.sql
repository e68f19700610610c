-- Locks and gives up to p_most due occurrences of a job: each tenant's first, oldest first, and then
-- the later turns. If first turns are themselves a backlog, the later turns get half, or they could
-- wait for ever. Call it with sequential scans off. Locks: the rows it gives, and as many more.
create or replace function pgsched._next_in_turn(
    p_job text, p_most integer, p_now timestamptz, p_last_chance bigint, p_code_version integer,
    p_cursor pgsched._cursor
) returns tid[] language plpgsql as $$
declare
    backlog_after constant interval := '10 s';
    later tid[];
    taken tid[];
begin
    later := array(
        select ctid from pgsched._occurrences
        where state = 'pending' and job = p_job and turn > 0 and run_at <= p_now and needs_version <= p_code_version
        order by turn, run_at limit p_most for update skip locked);
    taken := array(
        select ctid from pgsched._occurrences
        where state = 'pending' and job = p_job and turn = 0 and run_at <= p_now
            and (run_at, id) >= (p_cursor.run_at, p_cursor.id)
            and (crashes < 3 or id = p_last_chance) and needs_version <= p_code_version
        order by run_at, id limit p_most for update skip locked);
    if cardinality(later) > 0 and cardinality(taken) = p_most and (
        select run_at < p_now - backlog_after from pgsched._occurrences where ctid = taken[p_most])
    then
        return (later[:(p_most + (random() < 0.5)::integer) / 2] || taken)[:p_most];
    end if;
    return (taken || later)[:p_most];
end $$;
