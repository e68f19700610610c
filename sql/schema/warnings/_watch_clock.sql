-- Reads the clock, and records a leap ahead or a correction. Gives the reading, and whether there
-- is a repair to do. Locks: the clock's row, which other workers hold for this call alone.
-- Keeps true: the evidence is in the database, so no worker has to run while the clock moves.
create or replace function pgsched._watch_clock(out now timestamptz, out needs_repair boolean)
language plpgsql set jit = off set lock_timeout = '2s' as $$
declare
    last_read timestamptz;
    latest timestamptz;
begin
    select read_at into last_read from pgsched._clock for update;
    now := clock_timestamp();
    needs_repair := exists (select from pgsched._clock_correction where not repaired);
    update pgsched._clock set read_at = now;
    if now > last_read + pgsched._shortest_leap() then
        delete from pgsched._clock_leaps where to_time < last_read - interval '30 days';
        insert into pgsched._clock_leaps values (last_read, now) on conflict do nothing;
    end if;

    -- The others show a jump that was over between two readings, or that older workers saw alone.
    latest := greatest(last_read, case when not needs_repair then greatest(
        (select max(greatest(seen_at, unbroken_since)) from pgsched._workers),
        (select max(last_at) from pgsched._marks),
        (select max((select checkpoint from pgsched._schedules
                     where job = j.name and tenant_id is null and key is null limit 1))
         from (select name from pgsched._jobs limit 200) j)) end);  -- any job's checkpoint is evidence
    if latest is null or latest <= clock_timestamp() + pgsched._clock_tolerance() then
        return;
    end if;

    needs_repair := true;
    -- A run that began under the wrong clock may end after the repair. That is no new correction.
    update pgsched._clock_correction set resume_from = now, after_id = 0, passed_over = false, repaired = false
    where last_read <= now + pgsched._clock_tolerance() and latest - now
        between from_time - to_time - pgsched._shortest_leap() and from_time - to_time + pgsched._shortest_leap();
    if not found then
        delete from pgsched._clock_correction;
        insert into pgsched._clock_correction (from_time, to_time, resume_from) values (latest, now, now);
        delete from pgsched._clock_leaps where to_time > now;
        update pgsched._clock_leaps set witnessed = false where witnessed;
    end if;
end $$;
