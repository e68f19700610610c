-- A pause or a resume of a whole job does not wait for open transactions, and so misses the
-- schedules that they are storing. A pause of very many leaves some for later too. This brings a
-- page of them into line, and returns how many.
-- Locks: those schedules; never waits. Keeps true: what fell due since the resume is still owed.
create or replace function pgsched._align_with_jobs() returns integer language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    stray record;
    aligned integer := 0;
begin
    for stray in
        select s.id, j.paused, s.checkpoint, j.toggled_at
        from pgsched._jobs j, lateral (
            select id, checkpoint from pgsched._schedules
            where job = j.name and follows_job and paused = (not j.paused)
            limit 2000 for update skip locked) s
        where j.toggled_at is not null
        for share of j skip locked
    loop
        update pgsched._schedules set paused = stray.paused where id = stray.id;
        perform pgsched._resumed_since(stray.id, stray.checkpoint, stray.toggled_at) where not stray.paused;
        aligned := aligned + 1;
    end loop;
    perform pg_notify('pgsched', 'plan') where aligned > 0;
    return aligned;
end $$;
