-- For a job that has a limit or a hold: how many runs it may start now, up to p_most. If its lanes
-- must be judged one by one, "tids" has those that may start, locked. "wake" is when to ask again, and
-- "limited" says that it waits for one of its runs to end.
-- Locks: the job's count of runs, and its rate's count of starts; never waits.
-- Keeps true: each count is read in a statement that starts after its lock is held. No run of the job
-- that is going or still to start has a started_at before "oldest_start", the next p_oldest_start.
create or replace function pgsched._room_for(
    j pgsched._jobs, p_most integer, p_now timestamptz, p_last_chance bigint, p_code_version integer,
    p_oldest_start timestamptz, out oldest_start timestamptz,
    out room integer, out tids tid[], out wake timestamptz, out limited boolean
) language plpgsql as $$
declare
    after_a_lock constant interval := '10 ms';
    most integer := p_most;
    -- Keys that share a tenant's periods run one at a time.
    for_a_tenant integer := case when j.once_per_tenant then 1 else j.tenant_concurrency end;
    rate record;
    sharers integer;
    has_tenant_rate boolean := false;
    chosen record;
begin
    room := 0;
    limited := false;
    if exists (select from pgsched._pauses where hold and job = j.name and coalesce(tenant_id, '') = '' and key is null) then
        return;
    end if;

    if j.concurrency is not null or for_a_tenant is not null then
        if p_oldest_start > clock_timestamp() then  -- the clock has been set back
            p_oldest_start := '-infinity';
        end if;
        if j.concurrency is not null then
            -- Runs start under the lock, so one that has yet to commit starts after these. A start
            -- in the future is from before the clock was set back, and says nothing.
            select count(*) >= j.concurrency,
                case when min(started_at) <= clock_timestamp() then min(started_at) else p_oldest_start end
            into limited, oldest_start from pgsched._occurrences
            where state = 'running' and job = j.name and started_at >= p_oldest_start;
        end if;
        if limited then
            return;
        elsif not pg_try_advisory_xact_lock(hashtext('pgsched.concurrency'), hashtext(j.name)) then
            wake := p_now + after_a_lock;
            return;
        elsif j.concurrency is not null then
            select least(most, j.concurrency - count(*)), least(min(started_at), clock_timestamp())
            into most, oldest_start from pgsched._occurrences
            where state = 'running' and job = j.name and started_at >= oldest_start;
            limited := most <= 0;
        end if;
    end if;

    if j.rate_name is not null and most > 0 then
        if not pgsched._lock_rate(j.rate_name) then
            wake := p_now + after_a_lock;
            return;
        end if;
        select * into rate from pgsched._rate_room(j.name, null, p_now);
        most := least(most, rate.room);
        wake := rate.frees_at;
        select bool_or(per_tenant), count(*) filter (where (
            select run_at <= p_now from pgsched._occurrences where state = 'pending' and job = sharer
            order by turn, run_at limit 1))
        into has_tenant_rate, sharers from pgsched._rate_rules where job = j.name;
        -- Jobs that share a rate have an equal chance of it, whatever order they are met in.
        if most > 0 and random() * sharers > 1 then
            wake := p_now;
            return;
        end if;
    end if;

    room := greatest(most, 0);
    if room > 0 and (for_a_tenant is not null or has_tenant_rate
                     or exists (select from pgsched._pauses where hold and job = j.name)) then
        if not pg_try_advisory_xact_lock_shared(hashtext('pgsched.parking'), hashtext(j.name)) then
            room := 0;
            wake := p_now + after_a_lock;
            return;
        end if;
        select * into chosen from pgsched._next_within_limits(
            j.name, room, p_now, p_last_chance, p_code_version, for_a_tenant, has_tenant_rate);
        tids := chosen.tids;
        room := cardinality(tids);
        limited := chosen.limited;
        wake := case when chosen.unfinished then p_now when room = 0 and not limited then p_now + after_a_lock * 5 end;
    end if;
end $$;
