-- What an idle worker asks each poll. Neither function locks or writes anything.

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

-- What needs maintenance. `silence` is the seconds until another worker's lease has run out.
create function pgsched._survey(
    p_worker text, p_now timestamptz,
    out oldest_code integer, out manifests text[], out silence float8, out orphans boolean,
    out waiters boolean, out expired boolean, out stops boolean, out cancelled bigint[]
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
        array(select id from pgsched._occurrences o where o.cancelled and worker = p_worker)
    into oldest_code, manifests, silence, orphans, waiters, expired, stops, cancelled;
end $$;
