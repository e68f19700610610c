-- What there is to plan for a manifest's jobs, and the seconds until there is more. If that is soon
-- and needs no directory, `coming` is its instant and `crowd` counts its schedules, up to a limit.
create or replace function pgsched._peek(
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
