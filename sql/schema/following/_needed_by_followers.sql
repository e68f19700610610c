-- The oldest instant of a job whose runs a follower may still have to read. Null if none follows it.
create or replace function pgsched._needed_by_followers(p_job text, p_cutoff timestamptz) returns timestamptz
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    -- A follower that no worker plans any more must not keep the history for ever.
    longest_absence constant interval := '30 days';
    follower record;
    spread interval;
    oldest timestamptz;
    needed timestamptz;
begin
    for follower in
        select name, takes_instants from pgsched._jobs where upstream = p_job and not forgotten
    loop
        spread := case when pgsched._depends_on_tenants((
            select timing from pgsched._schedules where job = p_job and tenant_id is null and key is null))
            then pgsched._longest_round() else '0' end;
        -- Its oldest instant that does not know yet what it waits for.
        oldest := least(
            p_cutoff,
            (select greatest(next_due_at, p_cutoff - longest_absence) from pgsched._schedules
             where job = follower.name and next_due_at is not null order by next_due_at limit 1),
            (select min(scheduled_at) from pgsched._pages where job = follower.name),
            (select min(scheduled_at + interval '0') from pgsched._waits
             where job = follower.name and upstream = p_job and upstream_at is null and run_id is null));
        if not follower.takes_instants
            or exists (select from pgsched._schedules where job = follower.name and key is not null)
        then
            select coalesce(max((
                select scheduled_at from pgsched.runs
                where job = each_name and scheduled_at <= oldest - spread and origin <> 'manual' and schedule_key is null
                order by scheduled_at desc limit 1)), oldest)
            into oldest from unnest(pgsched._all_names(p_job)) each_name;
        end if;
        needed := least(needed, oldest - spread, (
            select min(upstream_at) - spread from pgsched._waits
            where job = follower.name and upstream = p_job and run_id is null));
    end loop;
    return needed;
end $$;
