-- What needs maintenance. `silence` is the seconds until another worker's lease has run out.
-- `strays` says that _follow_pauses has work.
create or replace function pgsched._survey(
    p_worker text, p_now timestamptz,
    out oldest_code integer, out manifests text[], out silence float8, out orphans boolean,
    out waiters boolean, out expired boolean, out stops boolean, out strays boolean,
    out cancelled bigint[]
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
begin
    select (select s.oldest_code from pgsched._schema s),
        array(select distinct manifest from pgsched._workers order by 1),
        (select extract(epoch from min(seen_at + lease) - moment)
         from pgsched._workers where id <> p_worker),
        exists (select worker from pgsched._occurrences where state = 'running'
                except select id from pgsched._workers),
        exists (select from pgsched._occurrences where state = 'waiting'),
        exists (select from pgsched._occurrences where expires_at < moment and attempt = 0)
            or exists (select from pgsched._schedules where paused_due_at <= moment),
        exists (select from pgsched._requests where done_at is null and kind in ('cancel', 'unschedule')),
        exists (select from pgsched._jobs j where toggled_at is not null and (
            select true from pgsched._schedules
            where job = j.name and follows_job and paused = (not j.paused) limit 1))
            or exists (select from pgsched._pauses where until <= moment)
            or exists (select from pgsched._unparking where id > 0)
            or exists (select from pgsched._failing where must_pause),
        array(select id from pgsched._occurrences o where o.cancelled and worker = p_worker)
    into oldest_code, manifests, silence, orphans, waiters, expired, stops, strays, cancelled;
end $$;
