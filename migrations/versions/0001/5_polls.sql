-- What an idle worker asks each poll. No function here locks or writes anything.

-- What there is to plan for a manifest's jobs, and the seconds until there is more. If that is soon
-- and needs no directory, `coming` is its instant and `crowd` counts its schedules, up to a limit.
create function pgsched._peek(
    p_manifest text, p_now timestamptz,
    out plain boolean, out fan_out boolean, out requests boolean, out wait float8,
    out coming timestamptz, out crowd integer
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
begin
    select bool_or(due) filter (where not kind), bool_or(due) filter (where kind),
        extract(epoch from min(soon) - coalesce(p_now, clock_timestamp())),
        case when min(soon) filter (where not kind) = min(soon) then min(soon) end
    into plain, fan_out, wait, coming
    from (
        select kind,
            (select true from pgsched._schedules s
             where fans_out = kind and wake_at <= moment and (
                select true from pgsched._manifests m where manifest = p_manifest and m.job = s.job)
             order by wake_at limit 1) as due,
            (select wake_at from pgsched._schedules
             where fans_out = kind and wake_at > moment order by wake_at limit 1) as soon
        from (values (false), (true)) kinds (kind)) found;
    if wait < 2 and not coalesce(plain, false) then
        select count(*) into crowd from (
            select from pgsched._schedules where not fans_out and wake_at = coming limit 15000) due;
    end if;
    requests := exists (
        select from pgsched._requests r
        where done_at is null and kind in ('trigger', 'backfill', 'rerun')
            and (retry_at is null or retry_at <= moment)
            and (select true from pgsched._manifests m where manifest = p_manifest and m.job = r.job));
end $$;

-- Sleeps until a moment, and gives the clock. Gives null as soon as anyone waits for a lock of this
-- transaction, which should then give way: what they ask was asked before the moment.
create function pgsched._await(moment timestamptz) returns timestamptz language plpgsql as $$
begin
    loop
        perform pg_sleep_until(least(moment, clock_timestamp() + interval '20 ms'));
        if exists (select from pg_locks where case
                   when not granted then pg_backend_pid() = any (pg_blocking_pids(pid)) end) then
            return null;
        elsif clock_timestamp() >= moment then
            return clock_timestamp();
        end if;
    end loop;
end $$;

-- What needs maintenance. `silence` is the seconds until another worker's lease has run out.
create function pgsched._survey(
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
        exists (select from pgsched._occurrences where expires_at < moment and attempt = 0),
        exists (select from pgsched._requests where done_at is null and kind in ('cancel', 'unschedule')),
        exists (select from pgsched._jobs j where toggled_at is not null and (
            select true from pgsched._schedules
            where job = j.name and follows_job and paused = (not j.paused) limit 1)),
        array(select id from pgsched._occurrences o where o.cancelled and worker = p_worker)
    into oldest_code, manifests, silence, orphans, waiters, expired, stops, strays, cancelled;
end $$;
