-- Takes due occurrences for one worker, of the jobs that it declares and has not held back.
-- p_slots are shared evenly between the jobs, starting after the job p_after. Each of p_reserved goes
-- to one more job, if that is not among p_running.
-- Gives: claimed, the occurrences; last_job, the next p_after; clock, the database's time; wait, the
-- seconds until more falls due; limited, whether a job was passed over for its concurrency, or
-- because each of its due tenants has a run under another key.
-- Locks: the rows it returns, and the jobs among them that have a concurrency or
-- once_per_scope="tenant"; never waits.
-- Keeps true: each claim gets a new token, so an earlier holder can no longer write. A job's runs
-- are counted in a statement that starts after its lock is held. A worker gets nothing that needs
-- newer code than p_code_version. Keys that share a tenant's periods run one at a time.
create or replace function pgsched._claim_v2(
    p_worker text, p_manifest text, p_code_version integer, p_slots integer, p_reserved integer,
    p_running text[], p_held_back text[], p_after text, p_now timestamptz,
    out claimed pgsched._claimed_v2[], out last_job text, out clock timestamptz, out wait float8,
    out limited boolean
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
    stopping text[];
    due record;
    room integer;
    jobs text[] := '{}';  -- first those that share p_slots, then those that get a reserved one
    rooms integer[] := '{}';
    by_tenant text[] := '{}';  -- those of them with once_per_scope="tenant"
    one_a_tenant tid[] := '{}';  -- the occurrences chosen for those
    chosen integer := 0;
    wake timestamptz;
    last_chance bigint;
begin
    claimed := '{}';
    last_job := p_after;
    limited := false;
    select array(select distinct job from pgsched._requests
                 where done_at is null and kind in ('cancel', 'unschedule'))
    into stopping from pgsched._workers where id = p_worker;

    -- Steps through the index from one job's first pending row to the next job's, in two laps.
    <<laps>> for lap in 1..2 loop
        exit when stopping is null;  -- this worker has been declared dead
        for due in
            with recursive walk as (
                (select job, run_at from pgsched._occurrences
                 where state = 'pending' and job > case when lap = 1 then p_after else '' end
                 order by job, run_at limit 1)
                union all
                select following.* from walk, lateral (
                    select job, run_at from pgsched._occurrences
                    where state = 'pending' and job > walk.job order by job, run_at limit 1) following
                where lap = 1 or walk.job < p_after
            )
            select job, run_at, j.concurrency as most, j.needs_version, j.once_per_tenant
            from walk left join lateral (select * from pgsched._jobs where name = job offset 0) j on true
            where (lap = 1 or job <= p_after) and job <> all (p_held_back) and (
                select true from pgsched._manifests m where manifest = p_manifest and m.job = walk.job)
        loop
            if due.run_at > moment or due.job = any (stopping) or due.needs_version > p_code_version then
                wake := least(wake, case when due.run_at > moment then due.run_at
                                         else moment + interval '100 ms' end);
                continue;
            end if;
            continue when chosen >= p_slots and due.job = any (p_running);
            room := p_slots + p_reserved;
            if due.most is not null or due.once_per_tenant then
                if due.most <= (
                    select count(*) from pgsched._occurrences where state = 'running' and job = due.job)
                then
                    limited := true;
                    continue;
                elsif not pg_try_advisory_xact_lock(hashtext('pgsched.concurrency'), hashtext(due.job)) then
                    wake := least(wake, moment + interval '10 ms');
                    continue;
                end if;
                select coalesce(due.most - count(*), room) into room
                from pgsched._occurrences where state = 'running' and job = due.job;
                limited := limited or room <= 0;
                continue when room <= 0;
                if due.once_per_tenant then
                    -- A job that has only busy tenants must not take a share of the slots.
                    if not exists (select from pgsched._due_for_idle_tenants(due.job, moment)) then
                        limited := true;
                        continue;
                    end if;
                    by_tenant := by_tenant || due.job;
                end if;
            end if;
            chosen := chosen + 1;
            jobs[chosen] := due.job;
            rooms[chosen] := room;
            exit laps when chosen = p_slots + p_reserved;
        end loop;
    end loop;

    if chosen > 0 then
        last_job := jobs[chosen];
        -- An occurrence that has crashed three workers gets one more start. A worker runs only one
        -- such occurrence at a time, so that one bad handler cannot take the others down with it.
        select case when bool_or(worker = p_worker) then null else min(id) filter (
            where worker is null and run_at <= moment and job = any (jobs)) end
        into last_chance from pgsched._occurrences where crashes >= 3;

        for place in 1..chosen loop
            rooms[place] := least(rooms[place], greatest(1, p_slots / chosen + (place <= p_slots % chosen)::integer));
            continue when jobs[place] <> all (by_tenant);
            one_a_tenant := one_a_tenant || array(
                select distinct on (tenant, case tenant when '' then key end) tid from (
                    select o.ctid as tid, o.tenant, o.key, o.run_at
                    from (select * from pgsched._due_for_idle_tenants(jobs[place], moment)
                          where crashes < 3 or id = last_chance limit rooms[place]) idle,
                    lateral (select ctid, * from pgsched._occurrences
                             where ctid = idle.tid and state = 'pending' for update skip locked) o) locked
                order by tenant, case tenant when '' then key end, run_at);
            rooms[place] := 0;
        end loop;

        with taken as (
            update pgsched._occurrences o
            set state = 'running', worker = p_worker, started_at = moment,
                token = token + 1, attempt = attempt + 1,
                shares_period = case when attempt = 0 then job = any (by_tenant) and tenant <> '' else shares_period end,
                needs_version = case when job = any (by_tenant) then greatest(needs_version, 2) else needs_version end
            where ctid = any (one_a_tenant || array(
                select first.ctid from unnest(jobs, rooms) c (job, most), lateral (
                    select ctid from pgsched._occurrences
                    where state = 'pending' and job = c.job and run_at <= moment
                        and (crashes < 3 or id = last_chance) and needs_version <= p_code_version
                    order by run_at limit c.most
                    for update skip locked) first))
            returning (
                id, token, job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, attempt,
                failures, time_zone, args::text,
                case when attempt > 1 then (
                    select value::text from pgsched._progress p
                    where occurrence_id = o.id order by p.id desc limit 1) end,
                attempt = 1 and expires_at < moment, period, shares_period)::pgsched._claimed_v2 as occurrence
        )
        select array(select occurrence from taken) into claimed;
        if cardinality(claimed) = 0 then  -- another worker has them locked, and may yet roll back
            wake := least(wake, moment + interval '50 ms');
        end if;
    end if;
    clock := coalesce(p_now, clock_timestamp());
    wait := case when wake is not null then least(extract(epoch from wake - moment), 86400) end;
end $$;
