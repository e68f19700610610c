-- Takes up to p_slots due occurrences for one worker, shared evenly between the jobs that it
-- declares, starting after the job p_after. A last row with no id gives the next p_after (job), the
-- database's clock (scheduled_at), and the milliseconds until more falls due (attempt).
-- Locks: the rows it returns, and the jobs among them that have a concurrency; never waits.
-- Keeps true: each claim gets a new token, so an earlier holder can no longer write. A job's runs
-- are counted in a statement that starts after its lock is held.
create or replace function pgsched._claim(
    p_worker text, p_manifest text, p_slots integer, p_after text, p_now timestamptz
) returns setof pgsched._claimed language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
    stopping text[];
    due record;
    room integer;
    jobs text[] := '{}';
    rooms integer[] := '{}';
    chosen integer := 0;
    wake timestamptz;
    last_chance bigint;
begin
    select array(select distinct job from pgsched._requests
                 where done_at is null and kind in ('cancel', 'unschedule'))
    into stopping from pgsched._workers where id = p_worker;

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
            select job, run_at, (select concurrency from pgsched._jobs where name = job) as most
            from walk
            where (lap = 1 or job <= p_after) and (
                select true from pgsched._manifests m where manifest = p_manifest and m.job = walk.job)
        loop
            if due.run_at > moment or due.job = any (stopping) then
                wake := least(wake, case when due.run_at > moment then due.run_at
                                         else moment + interval '100 ms' end);
                continue;
            end if;
            room := p_slots;
            if due.most is not null then
                continue when due.most <= (
                    select count(*) from pgsched._occurrences where state = 'running' and job = due.job);
                if not pg_try_advisory_xact_lock(hashtext('pgsched.concurrency'), hashtext(due.job)) then
                    wake := least(wake, moment + interval '10 ms');
                    continue;
                end if;
                select due.most - count(*) into room
                from pgsched._occurrences where state = 'running' and job = due.job;
                continue when room <= 0;
            end if;
            chosen := chosen + 1;
            jobs[chosen] := due.job;
            rooms[chosen] := room;
            exit laps when chosen = p_slots;
        end loop;
    end loop;

    if chosen > 0 then
        -- A worker gives one occurrence at a time its last start after crashes, so that a handler
        -- that kills its process does not use up the last start of those that ran beside it.
        select case when bool_or(worker = p_worker) then null else min(id) filter (
            where worker is null and run_at <= moment and job = any (jobs)) end
        into last_chance from pgsched._occurrences where crashes >= 3;

        return query
        update pgsched._occurrences o
        set state = 'running', worker = p_worker, started_at = moment,
            token = token + 1, attempt = attempt + 1
        where ctid = any (array(
            select taken.ctid from unnest(jobs, rooms) with ordinality c (job, most, place), lateral (
                select ctid from pgsched._occurrences
                where state = 'pending' and job = c.job and run_at <= moment
                    and (crashes < 3 or id = last_chance)
                order by run_at
                limit least(c.most, p_slots / chosen + (c.place <= p_slots % chosen)::integer)
                for update skip locked) taken))
        returning id, token, job collate "default", nullif(key, '') collate "default",
            nullif(tenant, '') collate "default", scheduled_at, origin collate "default",
            attempt, failures, time_zone, args::text,
            case when attempt > 1 then (
                select value::text from pgsched._progress p
                where occurrence_id = o.id order by p.id desc limit 1) end,
            attempt = 1 and expires_at < moment;
        wake := least(wake, case when found then moment else moment + interval '50 ms' end);
    end if;
    return next (
        null, null, coalesce(jobs[chosen], p_after), null, null, coalesce(p_now, clock_timestamp()), null,
        case when wake is not null then ceil(least(extract(epoch from wake - moment), 86400) * 1000) end,
        null, null, null, null, null)::pgsched._claimed;
end $$;
