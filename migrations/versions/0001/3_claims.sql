-- The hot statements are functions for two reasons. Each is one round trip, with a cached plan
-- even behind a pooler. And each carries its own planner settings: a fan-out turns an empty table
-- into a large one between two analyses, so no plan here may depend on statistics. Rows are
-- found by an index probe and written by ctid, which leaves the planner no other way.

-- Makes the first waiter of each given lane its head, if it has none. Live instants go first.
-- Locks: the rows it promotes; passes over a job while its fan-out is being written.
-- Keeps true: one head a lane. Losing a race is harmless, as each poll tries again.
create function pgsched._promote(jobs text[], keys text[], tenants text[]) returns integer
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan set lock_timeout = '200ms' as $$
declare
    promoted integer;
begin
    update pgsched._occurrences
    set state = 'pending', token = token + 1,
        run_at = case when origin = 'backfill' then clock_timestamp() else run_at end
    where ctid = any (array(
        select locked.ctid
        from (
            select * from (select distinct * from unnest(jobs, keys, tenants)) l (job, key, tenant)
            where (select true from pgsched._occurrences
                   where job = l.job and key = l.key and tenant = l.tenant
                       and state <> 'waiting' and exclusive) is null
            offset 0) l,
        lateral (
            select id, token from pgsched._occurrences
            where job = l.job and key = l.key and tenant = l.tenant and state = 'waiting'
            order by origin = 'backfill', scheduled_at, id limit 1) waiter,
        lateral (
            select ctid from pgsched._occurrences
            where id = waiter.id and token = waiter.token
                and pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(job))
            for update skip locked) locked));
    get diagnostics promoted = row_count;
    return promoted;
exception when unique_violation or lock_not_available or deadlock_detected then
    return 0;
end $$;

create type pgsched._claimed as (
    id bigint, token integer, job text, schedule_key text, tenant_id text,
    scheduled_at timestamptz, origin text, attempt integer, failures integer,
    time_zone text, args text, progress text, expired boolean
);

-- Takes up to p_slots due occurrences for one worker, shared evenly between the jobs that it
-- declares, starting after the job p_after. A last row with no id gives the next p_after (job), the
-- database's clock (scheduled_at), and the milliseconds until more falls due (attempt).
-- Locks: the rows it returns, and the jobs among them that have a concurrency; never waits.
-- Keeps true: each claim gets a new token, so an earlier holder can no longer write. A job's runs
-- are counted in a statement that starts after its lock is held.
create function pgsched._claim(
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

-- Records plain successes: runs that no user transaction has touched. Times are epoch seconds.
-- Returns the ids that it could not record, which go to _settle, and how many waiters it promoted.
-- Locks: the rows it deletes, which only other workers' short statements can hold.
-- Keeps true: an occurrence leaves the live table as its run enters the history, under its token.
create function pgsched._succeed(
    ids bigint[], tokens integer[], starts float8[], seconds float8[],
    correlation_ids text[], trace_ids text[], results text[],
    out unwritten bigint[], out promoted integer
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    waiters boolean := exists (select from pgsched._occurrences where state = 'waiting');
    jobs text[];
    keys text[];
    tenants text[];
begin
    with ended as materialized (
        select e.*, (select ctid from pgsched._occurrences where id = e.id and token = e.token) as tid
        from unnest(ids, tokens, starts, seconds, correlation_ids, trace_ids, results)
            e (id, token, start, took, correlation_id, trace_id, result)
    ), done as (
        delete from pgsched._occurrences o using ended e where o.ctid = e.tid
        returning o.*, e.start, e.took, e.correlation_id, e.trace_id, e.result
    ), written as (
        insert into pgsched.runs (
            occurrence_id, job, schedule_key, tenant_id, scheduled_at, started_at, finished_at,
            duration, attempt, origin, outcome, result, worker, correlation_id, trace_id,
            time_zone, request_id)
        select id, job, nullif(key, ''), nullif(tenant, ''), scheduled_at, to_timestamp(start),
            to_timestamp(start + took), make_interval(secs => took), attempt, origin, 'succeeded',
            result::jsonb, worker, correlation_id, trace_id, time_zone, request_id
        from done
    )
    select case when count(*) = cardinality(ids) then '{}'
                else array(select unnest(ids) except select id from done) end,
        array_agg(job) filter (where waiters), array_agg(key) filter (where waiters),
        array_agg(tenant) filter (where waiters)
    into unwritten, jobs, keys, tenants from done;
    promoted := case when waiters then pgsched._promote(jobs, keys, tenants) else 0 end;
end $$;

create type pgsched._ending as (
    id bigint, token integer, attempt integer, outcome text, error_code text, error text,
    traceback text, result text, start float8, took float8, correlation_id text, trace_id text,
    retry_in float8, charge text, period text
);

-- Records any ending, and requeues those with a retry_in. charge is 'failure' or 'crash'.
-- Returns each ending's row of the history, whoever wrote it. One that is missing from the result
-- is locked by an open transaction, and must be sent again.
-- Locks: the rows it settles; never waits for one.
-- Keeps true: a success that a user's transaction committed stands, whatever the ending says. It
-- is looked for only once the row is locked, when no such transaction can still be open.
create function pgsched._settle(endings jsonb) returns table (ending_id bigint, run pgsched.runs)
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    given pgsched._ending[] := array(
        select e from jsonb_populate_recordset(null::pgsched._ending, endings) e);
    held pgsched._ending[];
    jobs text[];
    keys text[];
    tenants text[];
begin
    held := array(
        select e from unnest(given) e where (
            select true from pgsched._occurrences where id = e.id and token = e.token
            for update skip locked));

    with decided as materialized (
        select e.*, o.*,
            o.committed is null and e.retry_in is not null and o.recoverable and not o.cancelled
                and (e.charge is distinct from 'crash' or o.crashes < 3) as again
        from unnest(held) e, lateral (
            select ctid as tid, job, key, tenant, scheduled_at, started_at, origin, worker, crashes,
                recoverable, cancelled, time_zone, args, request_id,
                (select ctid from pgsched.runs r
                 where occurrence_id = e.id and r.attempt = e.attempt) as committed
            from pgsched._occurrences where id = e.id and token = e.token offset 0) o
    ), written as (
        insert into pgsched.runs (
            occurrence_id, job, schedule_key, tenant_id, scheduled_at, started_at, finished_at,
            duration, attempt, origin, outcome, error_code, error, traceback, will_retry, result,
            missed_from, missed_count, worker, correlation_id, trace_id, time_zone, args, request_id)
        select id, job, nullif(key, ''), nullif(tenant, ''), scheduled_at,
            coalesce(to_timestamp(start), case when charge = 'crash' then started_at end),
            coalesce(to_timestamp(start + took), clock_timestamp()), make_interval(secs => took),
            attempt, origin, outcome, error_code, error, traceback, again, result::jsonb,
            case when outcome = 'missed' then scheduled_at end, case when outcome = 'missed' then 1 end,
            worker, correlation_id, trace_id, time_zone, case when outcome = 'failed' then args end,
            request_id
        from decided where committed is null
    ), resulted as (
        update pgsched.runs r set result = d.result::jsonb
        from decided d where r.ctid = d.committed and d.result is not null
    ), mended as (
        delete from pgsched._failing where ctid = any (array(
            select f.ctid from decided d, lateral (
                select ctid from pgsched._failing where job = d.job and key = d.key and tenant = d.tenant
                for update skip locked) f
            where d.committed is not null))
    ), period_done as (
        insert into pgsched._periods
        select job, key, tenant, period from decided
        where outcome = 'succeeded' and period is not null and committed is null
        on conflict do nothing
    ), requeued as (
        update pgsched._occurrences o
        set state = 'pending', worker = null, started_at = null, token = o.token + 1,
            failures = o.failures + (d.charge is not distinct from 'failure')::integer,
            crashes = o.crashes + (d.charge is not distinct from 'crash')::integer,
            run_at = case when d.retry_in = 0 then o.run_at
                          else clock_timestamp() + make_interval(secs => d.retry_in) end
        from decided d where o.ctid = d.tid and d.again
    ), removed as (
        delete from pgsched._occurrences where ctid = any (array(select tid from decided where not again))
    ), forgotten as (
        delete from pgsched._progress where ctid = any (array(
            select p.ctid from decided d, lateral (
                select ctid from pgsched._progress where occurrence_id = d.id for update skip locked) p
            where not d.again))
    )
    select array_agg(job), array_agg(key), array_agg(tenant) into jobs, keys, tenants
    from decided where not again;

    if exists (select from pgsched._occurrences where state = 'waiting') then
        perform pgsched._promote(jobs, keys, tenants);
    end if;
    return query
    select e.id, (select r from pgsched.runs r where occurrence_id = e.id and r.attempt = e.attempt)
    from unnest(given) e
    where (select true from pgsched._occurrences where id = e.id and token = e.token) is null;
end $$;
