-- What there is to plan for a manifest's jobs, and the seconds until there is more ("wait"). If that
-- is soon and needs no directory, "coming" is its instant and "due_then" counts its schedules, up to
-- a limit. Locks: nothing.
create or replace function pgsched._peek_v2(
    p_manifest text, p_code_version integer, p_now timestamptz,
    out plain boolean, out fan_out boolean, out triggers boolean, out repairs boolean, out pages boolean,
    out questions boolean, out wait float8, out coming timestamptz, out due_then integer, out clock timestamptz
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    counted_within constant float8 := 2;
    most_counted constant integer := 15000;
    guarded_too boolean := p_code_version > 1;
begin
    clock := coalesce(p_now, clock_timestamp());
    select bool_or(due) filter (where not kind), bool_or(due) filter (where kind),
        extract(epoch from min(soon) - coalesce(p_now, clock_timestamp())),
        case when min(soon) filter (where not kind) = min(soon) then min(soon) end
    into plain, fan_out, wait, coming
    from (
        select kind,
            coalesce(
                (select true from pgsched._schedules s
                 where fans_out = kind and wake_at <= clock and (
                    select true from pgsched._manifests m where manifest = p_manifest and m.job = s.job)
                 order by wake_at limit 1),
                (select true from pgsched._schedules s
                 where guarded_too and guarded_fans_out = kind and wake_at <= clock and (
                    select true from pgsched._manifests m where manifest = p_manifest and m.job = s.job)
                 order by wake_at limit 1),
                false) as due,
            least(
                (select wake_at from pgsched._schedules
                 where fans_out = kind and wake_at > clock order by wake_at limit 1),
                (select wake_at from pgsched._schedules
                 where guarded_too and guarded_fans_out = kind and wake_at > clock order by wake_at limit 1)
            ) as soon
        from (values (false), (true)) kinds (kind)) found;
    if wait < counted_within and not plain then
        select count(*) into due_then from (
            select from pgsched._schedules where not fans_out and wake_at = coming
            union all
            select from pgsched._schedules where guarded_too and guarded_fans_out = false and wake_at = coming
            limit most_counted) due;
    end if;
    select coalesce(bool_or(kind = 'trigger'), false), coalesce(bool_or(kind <> 'trigger'), false)
    into triggers, repairs
    from (
        select kind from pgsched._requests r
        where done_at is null and kind in ('trigger', 'backfill', 'rerun')
            and (retry_at is null or coalesce(guarded_retry_at, retry_at) <= clock)
            and (select true from pgsched._manifests m where manifest = p_manifest and m.job = r.job)
        order by id limit 100) oldest;
    pages := (select job from pgsched._pages order by job limit 1) is not null;
    questions := exists (select from pgsched._questions where id > 0 and answer is null);
end $$;
