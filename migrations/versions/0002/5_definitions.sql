-- Written by `make schema` from sql/schema/. Make changes there, not here.

create or replace function pgsched._advance_request(p_id bigint, p_lanes bigint) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    update pgsched._requests set counted = counted + p_lanes, retry_at = 'infinity', error = null where id = p_id;
    update pgsched._requests set planned = counted, done_at = clock_timestamp()
    where id = p_id and not exists (select from pgsched._pages where request_id = p_id);
end $$;

create or replace function pgsched._apply_stops() returns bigint[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_custom_plan
set lock_timeout = '2s' as $$
declare
    step constant integer := 2000;
    asked record;
    earlier bigint[];
    tids tid[];
    reached bigint[];  -- the stop that covers each occurrence of this step
    aborted bigint[];
    written bigint[] := '{}';
begin
    for asked in
        select job, kind, array_agg(id) as ids,
            jsonb_object_agg(pgsched._filter(key, tenant_id), id order by id) as stops,
            case when bool_and(tenant_id is not null) then array_agg(tenant_id) end as tenants
        from (select * from pgsched._requests where done_at is null and kind in ('cancel', 'unschedule')
              for update skip locked) open
        group by job, kind order by job, kind
    loop
        -- A fan-out or a page that is being written must be seen whole, and so must a request.
        continue when not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(asked.job))
            or not pg_try_advisory_xact_lock(hashtext('pgsched.pages'), hashtext(asked.job));
        earlier := array(
            select id from pgsched._requests
            where done_at is null and kind in ('trigger', 'backfill', 'rerun') and job = asked.job
                and retry_at is distinct from 'infinity' and id < pgsched._covering(asked.stops, key, tenant_id));
        continue when cardinality(earlier) > (select count(*) from (
            select from pgsched._requests
            where id = any (earlier) and done_at is null and retry_at is distinct from 'infinity'
            for update skip locked) locked);
        update pgsched._requests set done_at = clock_timestamp(), error = 'Cancelled before it started.'
        where id = any (earlier);

        -- The lock waits for a claim that is under way, whose run is then found running below.
        select coalesce(array_agg(o.ctid), '{}'), array_agg(m.stop) into tids, reached
        from (select * from pgsched._matching_v2(asked.job, asked.stops, asked.tenants) limit step) m, lateral (
            select ctid from pgsched._occurrences where id = m.id and state <> 'running'
            for no key update) o;
        written := written || array(select id from pgsched._drop(tids, 'cancelled', pgsched._stop_reason(asked.kind)));
        with marked as (
            update pgsched._occurrences set cancelled = true
            where asked.kind = 'cancel' and state = 'running' and job = asked.job and not cancelled
                and pgsched._covering(asked.stops, key, tenant) is not null
            returning pgsched._covering(asked.stops, key, tenant) as stop
        )
        select array(select stop from marked) into aborted;
        perform pg_notify('pgsched', 'stop') where cardinality(aborted) > 0;
        update pgsched._requests r set counted = counted + n
        from (select stop, count(*) as n from unnest(reached || aborted) stop group by 1) each_stop
        where r.id = stop and r.id = any (asked.ids);

        continue when exists (select from pgsched._matching_v2(asked.job, asked.stops, asked.tenants));
        delete from pgsched._failing
        where asked.kind = 'unschedule' and job = asked.job
            and pgsched._covering(asked.stops, key, tenant) is not null;
        update pgsched._requests set done_at = clock_timestamp(), planned = counted where id = any (asked.ids);
        perform pg_notify('pgsched', 'plan');  -- for what was asked after them, and has waited
    end loop;
    return written;
end $$;

create or replace function pgsched._ask_workers(p_job text, p_question jsonb) returns bigint
language plpgsql as $$
declare
    asked bigint;
begin
    if current_setting('transaction_read_only')::boolean
        or not has_table_privilege('pgsched._questions', 'insert')
    then
        return null;
    end if;
    insert into pgsched._questions (job, question)
    select p_job, p_question where exists (
        select from pgsched._workers w join pgsched._manifests m using (manifest)
        where m.job = p_job and m.code_version > 1 and w.seen_at + w.lease > clock_timestamp())
    returning id into asked;
    perform pg_notify('pgsched', 'plan') where asked is not null;
    return asked;
end $$;

create or replace function pgsched._await_answer(p_id bigint, p_seconds float8) returns text
language plpgsql as $$
declare
    give_up timestamptz := clock_timestamp() + make_interval(secs => p_seconds);
    given text;
begin
    while clock_timestamp() < give_up and (select answer is null from pgsched._questions where id = p_id) loop
        perform pg_sleep(0.01);
    end loop;
    delete from pgsched._questions where id = p_id returning answer::text into given;
    return given;
end $$;

create or replace function pgsched._check(p_job text, p_key text, p_tenant text, p_args jsonb) returns void
language plpgsql as $$
begin
    if not exists (select from pgsched._jobs where name = p_job and not forgotten) then
        raise exception 'No worker has declared the job "%". Check the name with: pgsched jobs', p_job
            using errcode = 'PS002';
    elsif octet_length(p_key) > 512 then
        raise exception 'The key is longer than 512 bytes. Use a shorter one.' using errcode = 'PS003';
    elsif octet_length(p_tenant) not between 1 and 512 then
        raise exception 'A tenant id has 1 to 512 bytes. For no tenant, pass null.' using errcode = 'PS003';
    elsif not pgsched._is_readable(concat(p_key, ' ', p_tenant, ' ', p_args)) then
        raise exception 'The key, tenant id or arguments hold bytes that are not UTF-8, so no worker could read them. Send them as UTF-8.'
            using errcode = 'PS003';
    elsif octet_length(p_args::text) > 65536 then
        raise exception 'The arguments are larger than 64 KiB. Store them in a table and pass their id.'
            using errcode = 'PS003';
    end if;
end $$;

create or replace function pgsched._claim(
    p_worker text, p_manifest text, p_slots integer, p_after text, p_now timestamptz
) returns setof pgsched._claimed language plpgsql as $$
declare
    answer record;
    handed_back bigint[] := '{}';
begin
    select * into answer from pgsched._claim_v2(p_worker, p_manifest, 1, p_slots, 0, '{}', '{}', p_after, p_now);
    -- Such a worker would skip a reopened period as done, so that waits for a newer one.
    if exists (select from pgsched._periods where is_open) then
        handed_back := array(
            select id from unnest(answer.claimed) where pgsched._is_reopened(
                job, coalesce(schedule_key, ''), coalesce(tenant_id, ''), period, scheduled_at, time_zone));
        update pgsched._occurrences
        set state = 'pending', worker = null, started_at = null, token = token + 1, attempt = attempt - 1,
            needs_version = 2
        where id = any (handed_back);
    end if;
    return query
    select id, token, job, schedule_key, tenant_id, scheduled_at, origin, attempt, failures, time_zone,
        args, progress, expired
    from unnest(answer.claimed) where id <> all (handed_back);
    return next (
        null, null, answer.last_job, null, null, answer.clock, null,
        case when cardinality(answer.claimed) > 0 then 0 else ceil(answer.wait * 1000) end,
        null, null, null, null, null)::pgsched._claimed;
end $$;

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

create or replace function pgsched._clear_problems(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    with decided as materialized (
        select r.* from unnest(run_ids) given (id), lateral (
            select id, job, coalesce(schedule_key, '') as key, coalesce(tenant_id, '') as tenant,
                scheduled_at, outcome, request_id, period
            from pgsched.runs where id = given.id offset 0) r
    ), recovered as (
        delete from pgsched._failing where ctid = any (array(
            select lane.ctid from decided d, lateral (
                select ctid from pgsched._failing f
                where (f.job, f.key, f.tenant) = (d.job, d.key, d.tenant)
                    and (pgsched._failure_order(f.scheduled_at, f.run_id), f.run_id)
                        < (pgsched._instant_order(d.scheduled_at), d.id)
                    -- A success does not mend another period's failure at the same instant.
                    and case when d.period is not null and f.scheduled_at = d.scheduled_at then (
                        select outcome <> 'failed' from pgsched._recorded_outcome(
                            d.job, nullif(d.key, ''), nullif(d.tenant, ''), d.scheduled_at)) else true end
                for update skip locked) lane
            where d.outcome in ('succeeded', 'skipped-done')))
    )
    delete from pgsched._unrun_one_offs where ctid = any (array(
        select one_off.ctid from decided d, lateral (
            select ctid from pgsched._unrun_one_offs u
            where (u.job, u.key) = (d.job, d.key) and u.tenant = any (array[d.tenant, ''])
                and u.scheduled_at <= d.scheduled_at
                -- A run that was asked for one tenant does not make up for a whole fan-out.
                and (u.tenant = d.tenant or (select tenant_id from pgsched._requests where id = d.request_id) is null)
            for update skip locked) one_off
        where d.outcome in ('succeeded', 'failed')));
end $$;

create or replace function pgsched._clock_tolerance() returns interval language sql immutable
return interval '10 s';

create or replace function pgsched._complete(
    p_id bigint, p_token integer, p_start float8, p_correlation_id text, p_trace_id text, p_period text
) returns void language plpgsql as $$
declare
    o pgsched._occurrences := pgsched._hold(p_id, p_token);
    started timestamptz := to_timestamp(p_start);
    finished timestamptz := greatest(clock_timestamp(), started);
    violated text;
begin
    if o.cancelled then
        raise exception 'This run has been cancelled. Roll back the transaction.' using errcode = 'PS001';
    end if;
    insert into pgsched.runs (
        occurrence_id, job, schedule_key, tenant_id, scheduled_at, started_at, finished_at, duration,
        attempt, origin, outcome, worker, correlation_id, trace_id, time_zone, request_id, in_transaction,
        period, for_other_period)
    values (
        o.id, o.job, nullif(o.key, ''), nullif(o.tenant, ''), o.scheduled_at, started, finished,
        finished - started, o.attempt, o.origin, 'succeeded', o.worker, p_correlation_id, p_trace_id,
        o.time_zone, o.request_id, true, p_period, o.for_other_period);
    if p_period is not null then
        insert into pgsched._periods as p (job, key, tenant, period, scheduled_at, done_at)
        select o.job, o.key, o.tenant, p_period, o.scheduled_at, finished
        where o.shares_period is not true or not exists (
            select from pgsched._periods
            where job = o.job and tenant = o.tenant and period = p_period and not is_open)
        on conflict (job, tenant, period, key) do update
        set is_open = false, scheduled_at = excluded.scheduled_at, done_at = excluded.done_at where p.is_open;
        if not found then
            raise exception 'Another run has succeeded for %. Roll back the transaction.', p_period
                using errcode = 'PS001';
        end if;
    end if;
exception when unique_violation then
    get stacked diagnostics violated = constraint_name;
    if violated = 'runs_pkey' or exists (
        select from pgsched.runs r
        where r.occurrence_id = o.id and r.attempt = o.attempt and not pgsched._is_completion_of(r, o))
    then
        perform pgsched._mend_sequences();
        raise exception 'This run was given an id that is already in the history, because the sequences of the pgsched schema had started again, as after a move by logical replication. They are mended now. Roll back the transaction.'
            using errcode = 'PS001';
    end if;
    raise exception 'This run is already complete. Roll back the transaction.' using errcode = 'PS001';
end $$;

create or replace function pgsched._converts_to_utf8(value text) returns boolean
language plpgsql stable strict as $$
begin
    perform convert_to(value, 'UTF8');
    return true;
exception when character_not_in_repertoire or untranslatable_character then
    return false;
end $$;

create or replace function pgsched._counts_for(p_period text, p_planned text, p_at timestamptz, p_zone text)
returns boolean language plpgsql stable as $$
declare
    -- Each kind of period has a length of its own.
    pattern text := case length(p_period)
        when 4 then 'YYYY' when 7 then 'YYYY-MM' when 8 then 'IYYY-"W"IW' else 'YYYY-MM-DD' end;
begin
    if p_planned is not null then
        return p_planned = p_period;
    end if;
    begin
        return to_char(p_at at time zone p_zone, pattern) = p_period;
    exception when invalid_parameter_value then
        return p_period collate "C" between to_char(p_at at time zone 'UTC' - interval '1 day', pattern)
            and to_char(p_at at time zone 'UTC' + interval '1 day', pattern);
    end;
end $$;

create or replace function pgsched._deciding_runs(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns pgsched.runs[] language plpgsql stable parallel safe cost 1 as $$
begin
    return array(
        select r from (
            select max(id) as newest,
                max(id) filter (where outcome = 'succeeded') as succeeded,
                max(id) filter (where outcome = 'failed') as failed,
                max(id) filter (where outcome = 'skipped-done') as skipped
            from pgsched._lane_runs(p_job, p_key, p_tenant, p_at) where period is not null group by period) last_runs
        join pgsched.runs r on r.id = case
            when failed > coalesce(greatest(succeeded, skipped), 0) then failed
            else coalesce(succeeded, skipped, newest) end
        order by r.outcome <> 'failed', r.outcome = 'succeeded', r.outcome = 'skipped-done', r.id);
end $$;

create or replace function pgsched._drop(tids tid[], p_outcome text, p_reason text)
returns setof pgsched.runs language sql set enable_seqscan = off set jit = off as $$
    with gone as (
        delete from pgsched._occurrences where ctid = any (tids) returning *
    ), forgotten as (
        delete from pgsched._progress where ctid = any (array(
            select p.ctid from gone, lateral (
                select ctid from pgsched._progress where occurrence_id = gone.id offset 0) p
            where gone.attempt > 0))
    )
    insert into pgsched.runs (
        occurrence_id, job, schedule_key, tenant_id, scheduled_at, origin, outcome, error,
        missed_from, missed_count, time_zone, request_id, period, for_other_period)
    select id, job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, p_outcome, p_reason,
        case when p_outcome = 'missed' then scheduled_at end, case when p_outcome = 'missed' then 1 end,
        time_zone, request_id, period, for_other_period
    from gone
    returning *
$$;

create or replace function pgsched._due_for_idle_tenants(p_job text, p_moment timestamptz)
returns table (tid tid, id bigint, crashes integer) language sql stable as $$
    select ctid, id, crashes from pgsched._occurrences
    where state = 'pending' and job = p_job and run_at <= p_moment and tenant not in (
        select tenant from pgsched._occurrences where state = 'running' and job = p_job and tenant <> '')
    order by run_at
$$;

create or replace function pgsched._early_outcome(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns text language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    return (
        select case bool_or(outcome = 'succeeded') when true then 'succeeded' when false then 'started' end
        from (
            select * from pgsched._keyed_runs(p_job, nullif(p_key, ''), nullif(p_tenant, ''), p_at, p_at)
            union all
            select * from pgsched.runs
            where p_key = '' and job = p_job and scheduled_at = p_at and tenant_id = p_tenant
                and schedule_key is null
            union all
            select * from pgsched.runs
            where p_key = '' and p_tenant = '' and job = p_job and scheduled_at = p_at and tenant_id is null
                and schedule_key is null) lane
        where started_at is not null);
end $$;

create or replace function pgsched._expire(tids tid[]) returns setof bigint language plpgsql
set enable_seqscan = off set jit = off as $$
begin
    if cardinality(tids) > 0 then
        perform pgsched._note_unserved(array(select id from pgsched._occurrences where ctid = any (tids)));
        return query select id from pgsched._drop(tids, 'missed', 'It could not start within expires_after.');
    end if;
end $$;

create or replace function pgsched._failure_order(p_at timestamptz, p_run_id bigint) returns numeric
language plpgsql stable as $$
begin
    if p_at is null then
        p_at := (select scheduled_at from pgsched.runs where id = p_run_id);
    end if;
    return pgsched._instant_order(coalesce(p_at, '-infinity'));
end $$;

create or replace function pgsched._first_visit(timing jsonb, next_due_at timestamptz, moment timestamptz)
returns timestamptz language sql immutable
return case when timing ? 'calendar' or next_due_at is null then moment else next_due_at end;

create or replace function pgsched._follow_runs() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    all_succeeded boolean;
    any_problem boolean;
    ids bigint[];
begin
    with by_job as (
        select job, max(finished_at) as last_at,
            (array_agg(outcome order by id desc))[1] as last_outcome,
            max(finished_at) filter (where outcome = 'succeeded') as success_at,
            max(finished_at) filter (where outcome in ('succeeded', 'skipped-done')) as satisfied_at,
            bool_and(outcome = 'succeeded') as succeeded
        from written group by job
    ), marked as (
        insert into pgsched._marks
        select job, last_at, last_outcome, success_at, satisfied_at from by_job
    )
    select bool_and(succeeded), bool_or(coalesce(
        (select true from pgsched._failing f where f.job = j.job limit 1),
        (select true from pgsched._unrun_one_offs u where u.job = j.job limit 1)))
    into all_succeeded, any_problem from by_job j;

    if not all_succeeded then
        -- A failure is final when it will not be tried again, or when its next attempt is called off.
        ids := array(
            select id from written w where case
                when outcome = 'failed' then not will_retry
                when outcome in ('cancelled', 'missed') then (
                    select true from pgsched.runs where occurrence_id = w.occurrence_id and will_retry limit 1)
                end);
        perform pgsched._set_failing(ids) where cardinality(ids) > 0;
        ids := array(
            select id from written
            where outcome in ('missed', 'skipped-overlap', 'skipped-done') and origin in ('schedule', 'catch-up'));
        perform pgsched._note_unrun(ids) where cardinality(ids) > 0;
    end if;
    if any_problem then
        ids := array(
            select id from written
            where outcome in ('succeeded', 'skipped-done', 'failed') and not will_retry and not in_transaction);
        perform pgsched._clear_problems(ids) where cardinality(ids) > 0;
    end if;
    return null;
end $$;

create or replace function pgsched._forget_worker() returns trigger language plpgsql as $$
declare
    rules text;
begin
    delete from pgsched._worker_details where worker = old.id returning zone_rules into rules;
    insert into pgsched._zone_reviews as r (job, zone_rules, done)
    select job, rules, rules is not null from pgsched._manifests m
    where manifest = old.manifest and not exists (
        select from pgsched._zone_reviews where job = m.job and zone_rules = rules)
    order by job
    on conflict (job) do update set zone_rules = null, after_id = 0, done = false;
    return null;
end $$;

create or replace function pgsched._gap_was_filled(p_job text, p_key text, p_at timestamptz)
returns boolean language plpgsql stable set jit = off as $$
begin
    return exists (
        select from pgsched.runs
        where job = p_job and scheduled_at = p_at and tenant_id is not null
            and schedule_key is not distinct from p_key)
    and exists (
        select from pgsched._requests
        where job = p_job and kind in ('backfill', 'trigger') and tenant_id is null and since <= p_at
            and case kind when 'trigger' then since = p_at else p_at < least(until, done_at) end
            and (key is null or key = coalesce(p_key, '')) and done_at is not null and error is null);
end $$;

create or replace function pgsched._guard_backfill() returns trigger language plpgsql as $$
begin
    if exists (select from pgsched._pages where job = new.job and turn = 0
               and scheduled_at >= new.since and scheduled_at < new.until)
    then
        raise exception 'An instant of this period is still being planned. The backfill waits for that';
    end if;
    return new;
end $$;

create or replace function pgsched._guard_job() returns trigger language plpgsql as $$
begin
    new.needs_version := greatest(
        pgsched._timing_needs(new.definition -> 'timing'),
        pgsched._options_need(new.definition -> 'running', '{timeout,retry,isolation,at_startup}'),
        pgsched._options_need(new.definition -> 'policy', array[
            'enabled', 'per_tenant', 'time_zone', 'overlap', 'missed', 'on_crash', 'once_per',
            'single_instance', 'concurrency', 'jitter', 'late_after', 'expires_after', 'alert_after',
            'min_interval', 'retention',
            'calendars']  -- counts only for a timing that names a calendar, which has its own guard
        ));
    return new;
end $$;

create or replace function pgsched._guard_local_run() returns trigger language plpgsql as $$
begin
    if (new.tenant <> '' and (select once_per_tenant from pgsched._jobs where name = new.job))
        or pgsched._is_reopened(new.job, new.key, new.tenant, new.period, new.scheduled_at, new.time_zone)
    then
        raise exception 'This run of "%" needs a newer pgsched, because of once_per_scope or a reopened period. Upgrade this program, or use trigger.',
            new.job using errcode = 'PS003';
    end if;
    return new;
end $$;

create or replace function pgsched._guard_manifests() returns trigger language plpgsql set jit = off as $$
begin
    if not exists (select from pgsched._jobs where needs_version > 1)
        and not exists (select from pgsched._guarded_manifests)
    then
        return null;
    end if;
    perform pg_advisory_xact_lock(hashtext('pgsched.guard'), 0);
    with guarded as materialized (
        select name as job, needs_version from pgsched._jobs j
        where needs_version > 1 and (name, digest) in (
            select job, digest from pgsched._manifests
            where manifest = any (array(select distinct manifest from pgsched._workers)))
    ), hidden as (
        delete from pgsched._manifests m using guarded g
        where m.job = g.job and m.code_version < g.needs_version
        returning m.*
    ), kept as (
        insert into pgsched._guarded_manifests select * from hidden on conflict do nothing
    ), shown as (
        delete from pgsched._guarded_manifests m
        where not exists (select from guarded g where m.job = g.job and m.code_version < g.needs_version)
        returning m.*
    )
    insert into pgsched._manifests
    select * from shown where manifest in (select manifest from pgsched._workers) on conflict do nothing;
    return null;
end $$;

create or replace function pgsched._guard_request() returns trigger language plpgsql as $$
begin
    if new.retry_at = 'infinity' then
        new.guarded_retry_at := null;
    elsif new.retry_at is null or new.retry_at < '9000-01-01Z' then
        new.guarded_retry_at := coalesce(new.retry_at, '-infinity');
        new.retry_at := '9999-01-01Z';
    end if;
    return new;
end $$;

create or replace function pgsched._guard_schedule() returns trigger language plpgsql as $$
declare
    fans_out boolean := coalesce(new.fans_out, new.guarded_fans_out);
    readable jsonb;
begin
    if new.earlier is not null then
        select coalesce(jsonb_agg(span order by place), '[]') into readable
        from jsonb_array_elements(new.earlier) with ordinality earlier (span, place)
        where pgsched._timing_needs((span ->> 'timing')::jsonb) = 1;
    end if;
    new.needs_version := pgsched._timing_needs(new.timing);
    if new.needs_version = 1 and new.earlier <> readable then
        if new.key is null and not exists (
            select from pgsched._workers w join pgsched._manifests m using (manifest)
            where m.job = new.job and m.code_version > 1)
        then
            -- A rollback. The restored timing answers for all the time since the checkpoint.
            new.earlier := nullif(readable, '[]');
        else
            new.needs_version := 2;
        end if;
    end if;
    new.fans_out := case when new.needs_version = 1 then fans_out end;
    new.guarded_fans_out := case when new.needs_version > 1 then fans_out end;
    return new;
end $$;

create or replace function pgsched._has_newer_decision(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns boolean language plpgsql stable as $$
declare
    instant timestamptz := p_at;
begin
    loop
        if p_key is null then
            instant := (select min(scheduled_at) from pgsched.runs where job = p_job and scheduled_at > instant);
        elsif p_tenant is null then
            instant := (
                select scheduled_at from pgsched.runs
                where job = p_job and schedule_key = p_key and tenant_id is null and scheduled_at > instant
                order by tenant_id, scheduled_at limit 1);
        else
            instant := (
                select min(scheduled_at) from pgsched.runs
                where job = p_job and schedule_key = p_key and tenant_id = p_tenant and scheduled_at > instant);
        end if;
        if instant is null or pgsched._instant_order(instant) < pgsched._instant_order(p_at) then
            return false;
        elsif exists (
            select from pgsched._recorded_outcome(p_job, p_key, p_tenant, instant) where decided and not will_retry)
        then
            return true;
        end if;
    end loop;
end $$;

create or replace function pgsched._id_columns()
returns table (sequence regclass, relation regclass, name name, quick boolean)
language sql stable set enable_seqscan = on as $$
    with filled as (
        select objid, refobjid, refobjsubid from pg_depend  -- identity and serial columns
        where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass and deptype in ('a', 'i')
            and objid in (select oid from pg_class where relnamespace = 'pgsched'::regnamespace)
        union
        select d.refobjid, a.adrelid, a.adnum from pg_attrdef a  -- defaults that call nextval
        join pg_depend d on d.classid = 'pg_attrdef'::regclass and d.objid = a.oid
        where d.refclassid = 'pg_class'::regclass
            and a.adrelid in (select oid from pg_class where relnamespace = 'pgsched'::regnamespace)
    ), columns as (
        select attrelid, attname, attnum from pg_attribute join pg_class t on t.oid = attrelid
        where relnamespace = 'pgsched'::regnamespace and relkind = 'r' and not attisdropped
            and atttypid in ('bigint'::regtype, 'integer'::regtype)
    )
    select s.oid, attrelid, attname, true
    from filled join pg_class s on s.oid = objid join columns on (attrelid, attnum) = (refobjid, refobjsubid)
    where s.relkind = 'S' and s.relnamespace = 'pgsched'::regnamespace
    union all
    select source::regclass, attrelid, attname,
        exists (select from pg_index where indrelid = attrelid and indkey[0] = attnum)
    from columns join (values
        ('occurrence_id', 'pgsched._occurrence_ids'), ('request_id', 'pgsched._requests_id_seq'),
        ('run_id', 'pgsched.runs_id_seq')) referring (attname, source) using (attname)
$$;

create or replace function pgsched._is_completion_of(run pgsched.runs, o pgsched._occurrences)
returns boolean language sql immutable
return run.in_transaction
    and (run.worker, run.job, coalesce(run.schedule_key, ''), coalesce(run.tenant_id, ''), run.scheduled_at)
        is not distinct from (o.worker, o.job, o.key, o.tenant, o.scheduled_at);

create or replace function pgsched._is_reopened(
    p_job text, p_key text, p_tenant text, p_planned text, p_at timestamptz, p_zone text
) returns boolean language plpgsql stable as $$
begin
    if not exists (select from pgsched._periods where job = p_job and is_open) then
        return false;
    end if;
    return exists (
        select from pgsched._periods
        where job = p_job and tenant = p_tenant and key = p_key and is_open
            and pgsched._counts_for(period, p_planned, p_at, p_zone));
end $$;

create or replace view pgsched._job_errors as
select name as job, coalesce(
    (select 'Its fan-out cannot go on: ' || error from pgsched._pages
     where job = j.name and error is not null limit 1),
    case when coalesce(
        nullif(needs_version > 1, false),
        (select true from pgsched._pages where job = j.name order by job limit 1),
        (select true from pgsched._occurrences where job = j.name and needs_version > 1 limit 1),
        (select true from pgsched._requests
         where done_at is null and kind in ('trigger', 'backfill', 'rerun') and job = j.name
             and needs_version > 1 limit 1),
        (select true from pgsched._schedules
         where job = j.name and needs_version > 1 and wake_at is not null limit 1))
    then (
        select 'Some of its work needs a newer pgsched than its workers have, and waits. '
            'Start a worker of the newer version.'
        from pgsched._workers w, lateral (
            select code_version from pgsched._manifests where manifest = w.manifest and job = j.name limit 1) m
        where seen_at + lease > statement_timestamp()
        having max(code_version) = 1) end) as error
from pgsched._jobs j;

create or replace view pgsched._job_workers as
select m.job, live.zone_rules, live.application, live.warnings
from (
    select distinct w.manifest, d.zone_rules, d.application, d.warnings
    from pgsched._workers w join pgsched._worker_details d on d.worker = w.id
    where w.seen_at + w.lease > statement_timestamp()) live
join pgsched._manifests m on m.manifest = live.manifest;

create or replace function pgsched._utc_text(moment timestamptz) returns text language sql stable
return to_char(moment at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"');

create or replace function pgsched._keyed_runs(
    p_job text, p_key text, p_tenant text, p_since timestamptz, p_until timestamptz
) returns setof pgsched.runs language sql stable as $$
    (select * from pgsched.runs
     where job = p_job and schedule_key = p_key and tenant_id = p_tenant
         and scheduled_at between p_since and p_until offset 0)
    union all
    (select * from pgsched.runs
     where job = p_job and schedule_key = p_key and tenant_id is null and p_tenant is null
         and scheduled_at between p_since and p_until order by tenant_id, scheduled_at offset 0)
$$;

create or replace function pgsched._lane_occurrences(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns table (tid tid) language sql stable as $$
    select ctid from pgsched._occurrences
    where job = p_job and key = p_key and tenant = p_tenant and scheduled_at = p_at
        and state <> 'waiting' and exclusive
    union all
    select ctid from pgsched._occurrences
    where job = p_job and key = p_key and tenant = p_tenant and scheduled_at = p_at and not exclusive
    union all
    select ctid from pgsched._occurrences
    where job = p_job and key = p_key and tenant = p_tenant and scheduled_at = p_at
        and state = 'waiting' and (origin = 'backfill') is false
    union all
    select ctid from pgsched._occurrences
    where job = p_job and key = p_key and tenant = p_tenant and scheduled_at = p_at
        and state = 'waiting' and (origin = 'backfill') is true
$$;

create or replace function pgsched._lane_runs(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns setof pgsched.runs language sql stable as $$
    select * from (
        select * from pgsched.runs
        where p_key is null and p_tenant is null and schedule_key is null and tenant_id is null
        union all
        select * from pgsched.runs where p_key is null and schedule_key is null and tenant_id = p_tenant
        union all
        select * from pgsched.runs where p_tenant is null and schedule_key = p_key and tenant_id is null
        union all
        select * from pgsched.runs where schedule_key = p_key and tenant_id = p_tenant
    ) shapes
    where job = p_job and scheduled_at = p_at
$$;

create or replace view pgsched._left_out as
select e.job, count(*) as instants
from pgsched._expired_instants e
-- The range is always true. It keeps the estimated cost low: see job_status.
where e.scheduled_at between (select '-infinity'::timestamptz) and (select 'infinity'::timestamptz)
    and (select true from pgsched._dismissed where run_id = e.run_id) is null
    and (select enabled and not paused and (
        (definition #>> '{policy,time_zone}' = 'tenant' and e.scheduled_at > statement_timestamp() - interval '3 days')
        or 3 > (
            -- Steps through the later instants, and stops at the third that was no trigger's.
            with recursive later (at, origin) as (
                select e.scheduled_at, 'manual'
                union all
                select next.* from later, lateral (
                    select scheduled_at, origin from pgsched.runs
                    where job = e.job and scheduled_at > later.at order by scheduled_at limit 1) next)
            select count(*) from (select from later where origin <> 'manual' limit 3) scheduled))
        from pgsched._jobs where name = e.job)
group by e.job having count(*) >= 2;

create or replace function pgsched._lock_pages(
    p_job text, p_lanes integer,
    out ids bigint[], out request_id bigint, out is_repair boolean, out force boolean,
    out expires boolean, out backfilling boolean, out rewound boolean, out stops jsonb
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    page record;
    taken record;  -- any page taken: they share their request and their time of creation
    size integer;
    lanes integer := 0;
    unfinished_turn bigint;
    unfinished_at timestamptz;
    asked_at timestamptz;
begin
    ids := '{}';
    expires := false;
    if not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(p_job))
        or not pg_try_advisory_xact_lock_shared(hashtext('pgsched.pages'), hashtext(p_job))
    then
        return;
    end if;
    if exists (select from pgsched._requests
               where job = p_job and done_at is null and kind in ('cancel', 'unschedule')) then
        return;
    end if;
    for page in
        select id, turn, scheduled_at, listed, p.request_id, created_at, expires_at
        from pgsched._pages p where job = p_job order by turn, scheduled_at, id
    loop
        exit when lanes >= p_lanes or (page.turn, page.scheduled_at) > (unfinished_turn, unfinished_at);
        if lanes > 0 then
            exit when (page.request_id, page.created_at) is distinct from (taken.request_id, taken.created_at);
        end if;
        select cardinality(tenants) into size from pgsched._pages
        where id = page.id and listed for update skip locked;
        if not found then
            unfinished_turn := page.turn;
            unfinished_at := page.scheduled_at;
            continue;
        end if;
        taken := page;
        ids := ids || page.id;
        lanes := lanes + size;
        expires := expires or page.expires_at is not null;
    end loop;
    if lanes = 0 then
        return;
    elsif taken.turn > 0 and not pg_try_advisory_xact_lock(hashtext('pgsched.repairs'), hashtext(p_job)) then
        ids := '{}';
        return;
    end if;

    request_id := taken.request_id;
    is_repair := taken.turn > 0;
    backfilling := not is_repair and exists (
        select from pgsched._occurrences where origin = 'backfill' and state <> 'waiting' and job = p_job);
    rewound := taken.request_id is null and exists (
        select from pgsched._pages p where id = any (ids) and scheduled_at <= case key
            when '' then (select rewound_from from pgsched._schedules
                          where job = p_job and tenant_id is null and key is null)
            else (select max(rewound_from) from pgsched._schedules
                  where job = p_job and tenant_id is null and key = p.key) end);
    select r.force, r.created_at into force, asked_at from pgsched._requests r where id = taken.request_id;
    select jsonb_object_agg(pgsched._filter(key, tenant_id), id order by id) into stops
    from pgsched._requests
    where job = p_job and kind in ('cancel', 'unschedule') and done_at > coalesce(asked_at, taken.created_at)
        and id > coalesce(taken.request_id, 0);
end $$;

create or replace function pgsched._matching_periods(p_job text, p_period text, p_key text, p_tenant text)
returns setof pgsched._periods language plpgsql stable set plan_cache_mode = force_custom_plan as $$
declare
    is_shared boolean := (select once_per_tenant from pgsched._jobs where name = p_job);
begin
    return query
    select * from pgsched._periods p
    where job = p_job and period = p_period and (p_tenant is null or tenant = p_tenant) and (
        p_key is null or key = p_key or (is_shared and tenant <> '' and (p_tenant is not null or exists (
            select from pgsched._periods
            where job = p_job and tenant = p.tenant and period = p_period and key = p_key))));
end $$;

create or replace function pgsched._matching_v2(p_job text, stops jsonb, p_tenants text[])
returns table (id bigint, stop bigint) language sql stable as $$
    select id, pgsched._covering(stops, key, tenant) from (
        select id, key, tenant from pgsched._occurrences where job = p_job and state = 'waiting'
        union all
        select id, key, tenant from pgsched._occurrences where job = p_job and state = 'pending') unstarted
    where (p_tenants is null or tenant = any (p_tenants)) and pgsched._covering(stops, key, tenant) is not null
$$;

create or replace function pgsched._mend_sequences() returns setof text
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off as $$
declare
    -- More than others can draw between reading a sequence and setting it. It also covers the newest
    -- ids of the old database, whose rows may have been deleted before the move.
    margin constant bigint := 1000000;
    thorough boolean;
    behind boolean := false;
    checked record;
    highest bigint;
    drawn bigint;
begin
    -- The first pass, which is all that an ordinary start pays for, reads only the quick columns.
    foreach thorough in array array[false, true] loop
        for checked in
            select sequence, string_agg(format('(select max(%I) from %s)', name, relation), ', ') as maxima
            from pgsched._id_columns() where quick or thorough group by sequence order by sequence
        loop
            -- In this order: an id that is drawn meanwhile must not make the sequence look behind.
            execute format('select greatest(%s)', checked.maxima) into highest;
            execute format('select last_value - (not is_called)::integer from %s', checked.sequence) into drawn;
            continue when highest is null or highest <= drawn;
            behind := true;
            if thorough then
                perform setval(checked.sequence, highest + margin);
                return next checked.sequence::text;
            end if;
        end loop;
        exit when thorough or not behind;
        perform pg_advisory_xact_lock(hashtext('pgsched.sequences'), 0);
    end loop;
end $$;

create or replace function pgsched._miss_one_off(p_schedule bigint) returns bigint language sql as $$
    insert into pgsched.runs (
        job, schedule_key, tenant_id, time_zone, scheduled_at, missed_from, missed_count, origin, outcome, error)
    select job, key, tenant_id, coalesce(nullif(timing ->> 'time_zone', 'tenant'), 'UTC'), paused_due_at,
        paused_due_at, 1, 'schedule', 'missed', 'It fell due while it was paused.'
    from pgsched._schedules where id = p_schedule
    returning id
$$;

create or replace function pgsched._move_times_back(p_jump interval, p_most integer) returns boolean
language plpgsql as $$
declare
    stamp record;
    future text;
    any_left boolean;
    left_over boolean := false;
begin
    for stamp in
        select * from (values
            ('_workers', array['seen_at', 'unbroken_since', 'started_at'], 'true'),
            ('_definitions', array['first_seen_at'], 'true'),
            ('_jobs', array['toggled_at', 'disabled_from', 'disabled_until'], 'true'),
            ('_paused_tenants', array['paused_at', 'resumed_at'], 'true'),
            ('_changes', array['at'], 'true'),
            ('_marks', array['last_at', 'success_at', 'satisfied_at'], 'true'),
            ('_requests', array['created_at', 'guarded_retry_at'],
             'done_at is null and kind in (''trigger'', ''backfill'', ''rerun'')'),
            -- 'infinity' is no time: it keeps a request from being taken again.
            ('_requests', array['retry_at'],
             'done_at is null and kind in (''trigger'', ''backfill'', ''rerun'') and isfinite(retry_at)')
        ) tables (table_name, column_names, condition), unnest(column_names) column_name
    loop
        future := format('select ctid from pgsched.%I where %s and %I > clock_timestamp() + pgsched._clock_tolerance()',
            stamp.table_name, stamp.condition, stamp.column_name);
        execute format(
            'update pgsched.%1$I set %2$I = least(%2$I - $1, clock_timestamp()) '
            'where ctid = any (array(%3$s limit $2 for update skip locked))',
            stamp.table_name, stamp.column_name, future) using p_jump, p_most;
        execute format('select exists (%s)', future) into any_left;
        left_over := left_over or any_left;
    end loop;

    -- Instants of the future have not been missed after all, and a report lasts for a true day.
    delete from pgsched._expired_instants where ctid = any (array(
        select ctid from pgsched._expired_instants where scheduled_at > clock_timestamp() for update skip locked));
    delete from pgsched._unrun_one_offs where ctid = any (array(
        select ctid from pgsched._unrun_one_offs where scheduled_at > clock_timestamp()
        limit p_most for update skip locked));
    update pgsched._unrun_one_offs set reported_until = reported_until - p_jump where ctid = any (array(
        select ctid from pgsched._unrun_one_offs where reported_until > clock_timestamp() + interval '1 day'
        limit p_most for update skip locked));
    return left_over or exists (select from pgsched._unrun_one_offs where scheduled_at > clock_timestamp());
end $$;

create or replace function pgsched._next_zone_review(p_manifest text, p_rules text) returns bigint[]
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    page_size constant integer := pgsched._review_page();
    try_again_after constant interval := '2 s';
    jobs text[] := array(
        select job from pgsched._manifests where manifest = p_manifest
        except select job from pgsched._job_workers where zone_rules > p_rules);
    queued record;
    taken bigint[] := '{}';
    start_id bigint;
    end_id bigint;
begin
    for queued in
        select ctid, ids from pgsched._unreviewed_schedules
        where job = any (jobs || array(select name from pgsched._jobs where forgotten))
            and (tried_at between statement_timestamp() - try_again_after and statement_timestamp()) is not true
        for update skip locked
    loop
        delete from pgsched._unreviewed_schedules where ctid = queued.ctid;
        taken := taken || queued.ids;
        exit when cardinality(taken) >= page_size;
    end loop;
    if cardinality(taken) > 0 then
        return taken;
    end if;

    -- A job with no row is new: no worker has left it yet, and _forget_worker runs when one does.
    insert into pgsched._zone_reviews (job, zone_rules, done)
    select job, p_rules, true from (select unnest(jobs) except select job from pgsched._zone_reviews) new (job)
    order by job on conflict do nothing;
    jobs := array(
        select job from pgsched._zone_reviews
        where job = any (jobs) and (not done or zone_rules is distinct from p_rules) for update skip locked);
    if cardinality(jobs) = 0 then
        return null;
    end if;
    update pgsched._zone_reviews set zone_rules = p_rules, after_id = 0, done = false
    where job = any (jobs) and zone_rules is distinct from p_rules;
    -- All the jobs share one pass over the table.
    start_id := (select min(after_id) from pgsched._zone_reviews where job = any (jobs));
    select coalesce(array_agg(id) filter (where job = any (jobs) and timing ? 'time_zone'), '{}'),
        case when count(*) = page_size then max(id) end
    into taken, end_id
    from (select id, job, timing from pgsched._schedules where id > start_id order by id limit page_size) page;
    update pgsched._zone_reviews set after_id = greatest(after_id, end_id), done = end_id is null
    where job = any (jobs);
    return taken;
end $$;

create or replace function pgsched._note_end() returns trigger language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    ended timestamptz := coalesce(
        (select finished_at from pgsched.runs
         where occurrence_id = old.id and attempt = old.attempt and not will_retry and not in_transaction),
        clock_timestamp());
    options jsonb;
    every interval;
begin
    update pgsched._from_end_lanes set ended_at = ended, overdue_at = null
    where schedule_id = old.measures_for and tenant = old.tenant and scheduled_at = old.scheduled_at;

    -- A schedule that already shows a next instant has another lane that ended earlier.
    select timing into options from pgsched._schedules
    where id = old.measures_for and next_due_at is null and not paused and error is null
        and timing ->> 'measured_from' = 'end' and timing - '{every,measured_from}'::text[] = '{}'
        and timing -> 'every' between '0' and '1e10'
    for update skip locked;
    if found then
        every := (options -> 'every')::float8 * interval '1 second';
        update pgsched._schedules set next_due_at = ended + every, following_at = ended + 2 * every
        where id = old.measures_for;
    else
        -- Only the planner reads starts_at and ends_at, so it is called to look now.
        update pgsched._schedules set wake_at = clock_timestamp() where id = (
            select id from pgsched._schedules
            where id = old.measures_for and next_due_at is null and error is null and wake_at > clock_timestamp()
            for update skip locked);
    end if;
    return null;
end $$;

create or replace function pgsched._note_unrun(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    reported_for constant interval := '1 day';
    instants_kept constant integer := 3;
begin
    with unrun as materialized (
        select r.* from unnest(run_ids) given (id), lateral (
            select id, job, schedule_key, tenant_id, scheduled_at, outcome, occurrence_id
            from pgsched.runs where id = given.id offset 0) r
    ), one_offs as (
        insert into pgsched._unrun_one_offs
        select distinct on (1, 2, 3) u.job, coalesce(u.schedule_key, ''), coalesce(u.tenant_id, ''),
            u.scheduled_at, u.id, s.id, clock_timestamp() + reported_for
        from unrun u, pgsched._schedule_of(u.job, u.schedule_key, u.tenant_id) s
        where case when u.scheduled_at between s.earliest and s.latest then not exists (
            select from pgsched._recorded_outcome(u.job, u.schedule_key, u.tenant_id, u.scheduled_at)
            where outcome in ('succeeded', 'failed')) end
        order by 1, 2, 3
        on conflict (job, key, tenant) do update set scheduled_at = excluded.scheduled_at, run_id = excluded.run_id,
            schedule_id = excluded.schedule_id, reported_until = excluded.reported_until
    ), expired as (
        insert into pgsched._expired_instants
        select * from (
            select job, scheduled_at, min(id) from unrun
            where outcome = 'missed' and occurrence_id is not null and tenant_id is not null
            group by job, scheduled_at) instant
        where (select per_tenant and definition #>> '{policy,expires_after}' is not null
               from pgsched._jobs where name = instant.job)
        order by 1, 2
        on conflict do nothing
        returning job
    )
    delete from pgsched._expired_instants where ctid = any (array(
        select old.ctid from (select distinct job from expired) e, lateral (
            select ctid from pgsched._expired_instants where job = e.job and scheduled_at < (
                select scheduled_at from pgsched._expired_instants where job = e.job
                order by scheduled_at desc offset instants_kept - 1 limit 1)
            for update skip locked) old));
end $$;

create or replace function pgsched._note_unserved(p_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    insert into pgsched._unserved as u
    select job, key, tenant, least(max(times_unserved) + 1, 1000), max(scheduled_at)
    from unnest(p_ids) given (id), lateral (
        select * from pgsched._occurrences where id = given.id and request_id is null offset 0) o
    group by job, key, tenant order by job, key, tenant
    on conflict (job, key, tenant) do update
    set times = greatest(u.times, excluded.times), scheduled_at = excluded.scheduled_at;
end $$;

create or replace function pgsched._one_off_range(timing jsonb, out earliest timestamptz, out latest timestamptz)
language sql stable as $$
    select coalesce(at, wall - interval '14 h'), coalesce(at, wall + interval '12 h')
    from (select (timing ->> 'at')::timestamptz, (timing ->> 'wall_at')::timestamp at time zone 'UTC') given (at, wall)
$$;

create or replace function pgsched._open_unschedules() returns jsonb language plpgsql stable set jit = off as $$
begin
    return (
        select jsonb_object_agg(job, stops) from (
            select job, jsonb_object_agg(pgsched._filter(key, tenant_id), id) as stops
            from pgsched._requests where done_at is null and kind = 'unschedule' group by job) each_job);
end $$;

create or replace function pgsched._options_need(options jsonb, known text[]) returns integer
language sql immutable
return case when jsonb_typeof(options) is distinct from 'object' then 1
            when options - known = '{}' then 1 else 2 end;

create or replace function pgsched._peek(
    p_manifest text, p_now timestamptz,
    out plain boolean, out fan_out boolean, out requests boolean, out wait float8,
    out coming timestamptz, out crowd integer
) language plpgsql as $$
begin
    select p.plain, p.fan_out, p.triggers or p.repairs, p.wait, p.coming, p.due_then
    into plain, fan_out, requests, wait, coming, crowd
    from pgsched._peek_v2(p_manifest, 1, p_now) p;
end $$;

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

create or replace function pgsched._put_schedules(p_job text, items jsonb) returns bigint language plpgsql as $$
declare
    changed bigint;
begin
    insert into pgsched._schedules as s (
        job, key, tenant_id, timing, args, paused, checkpoint, next_due_at, following_at, wake_at)
    select j.name, i.key, i.tenant_id, i.timing, i.args, j.paused,
        least(clock_timestamp(), once.earliest - interval '1 microsecond'),
        case when not j.paused then i.next_due_at end, case when not j.paused then i.following_at end,
        case when not j.paused then pgsched._first_visit(i.timing, i.next_due_at, clock_timestamp()) end
    from pgsched._jobs j, jsonb_to_recordset(items) i (
        key text, tenant_id text, timing jsonb, args jsonb,
        next_due_at timestamptz, following_at timestamptz),
        pgsched._one_off_range(i.timing) once
    where j.name = p_job
    order by i.tenant_id, i.key
    on conflict (job, tenant_id, key, removed) do update
    set timing = excluded.timing, args = excluded.args,
        next_due_at = case when s.timing = excluded.timing then s.next_due_at else excluded.next_due_at end,
        following_at = case when s.timing = excluded.timing then s.following_at else excluded.following_at end
    where (s.timing, s.args) is distinct from (excluded.timing, excluded.args);
    get diagnostics changed = row_count;
    perform pg_notify('pgsched', 'plan') where changed > 0;
    return changed;
end $$;

create or replace function pgsched._queue_for_review() returns trigger language plpgsql as $$
begin
    if tg_level = 'ROW' then
        insert into pgsched._unreviewed_schedules values (new.job, array[new.id]);
    else
        insert into pgsched._unreviewed_schedules
        select job, array_agg(id) from stored
        where timing ? 'time_zone' and next_due_at is not null
            and not timing ? 'calendar'  -- the planner visits those at once
        group by job, id / pgsched._review_page();
    end if;
    return null;
end $$;

create or replace function pgsched._read_period(p_job text, p_text text) returns text language plpgsql stable as $$
declare
    once_per text := (select definition #>> '{policy,once_per}' from pgsched._jobs where name = p_job);
    typed text := upper(regexp_replace(p_text, '^\s+|\s+$', '', 'g'));
    parts integer[];
    period text;
begin
    if once_per is null then
        raise exception 'The job "%" has no once_per, so it has no periods.', p_job using errcode = 'PS003';
    end if;
    parts := regexp_match(typed, case once_per
        when 'year' then '^([0-9]{4})$'
        when 'month' then '^([0-9]{4})[-/.]([0-9]{1,2})$'
        when 'week' then '^([0-9]{4})-?W([0-9]{1,2})$'
        else '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})$' end);
    if parts[1] between 1970 and 8999 then
        begin
            period := case
                when once_per = 'year' then parts[1]::text
                when once_per = 'month' then to_char(make_date(parts[1], parts[2], 1), 'YYYY-MM')
                when once_per = 'day' then to_char(make_date(parts[1], parts[2], parts[3]), 'YYYY-MM-DD')
                -- 28 December is always in a year's last week.
                when parts[2] between 1 and extract(week from make_date(parts[1], 12, 28))
                then parts[1] || '-W' || lpad(parts[2]::text, 2, '0') end;
        exception when datetime_field_overflow then
            period := null;
        end;
    end if;
    if period is null then
        raise exception 'The job "%" runs once per %, and % is no %. Write a period like %.',
            p_job, once_per, quote_nullable(left(p_text, 100)), once_per,
            case once_per when 'year' then '2026' when 'month' then '2026-09' when 'week' then '2026-W38'
                else '2026-09-15' end using errcode = 'PS003';
    end if;
    return period;
end $$;

create or replace function pgsched._renumber(p_id bigint, p_token integer) returns bigint language plpgsql as $$
declare
    new_id bigint;
begin
    perform pgsched._mend_sequences();
    new_id := pgsched._unused_occurrence_id();
    update pgsched._occurrences set id = new_id where id = p_id and token = p_token;
    update pgsched._progress set occurrence_id = new_id
    where occurrence_id = p_id and not exists (select from pgsched._occurrences where id = p_id);
    raise warning 'pgsched: the occurrence id % was already in the history, and is now %.', p_id, new_id;
    return new_id;
end $$;

create or replace function pgsched._repair_clock(p_most integer) returns text language plpgsql as $$
declare
    correction pgsched._clock_correction;
    jump interval;
    page record;
    left_over boolean;
begin
    select * into correction from pgsched._clock_correction where not repaired for update skip locked;
    if not found then
        return 'wait';
    end if;
    jump := make_interval(secs => extract(epoch from correction.from_time - correction.to_time));
    if correction.after_id = 0 then
        -- Pauses and lanes must be right before their schedules resume. An occurrence that is near
        -- stays until the pass is over, as its instant may come before its schedule is reached.
        perform pgsched._move_times_back(jump, p_most);
        if pgsched._release_occurrences(interval '1 hour', p_most) = p_most then
            return 'more';
        end if;
    end if;

    select * into page from pgsched._rewind_schedules(correction.after_id, p_most, correction.resume_from, jump);
    if page.last_id is not null then
        update pgsched._clock_correction set after_id = page.last_id, passed_over = passed_over or page.passed_over;
        return 'more';
    elsif pgsched._release_occurrences(pgsched._clock_tolerance(), p_most) = p_most then
        return 'more';
    end if;
    left_over := pgsched._move_times_back(jump, p_most);
    update pgsched._clock_correction set after_id = 0, passed_over = false,
        repaired = not (passed_over or page.passed_over or left_over)
    returning * into correction;
    perform pg_notify('pgsched', 'work');
    return case when correction.repaired then 'done' else 'wait' end;
end $$;

create or replace view pgsched._reported_one_offs as
select job, key, tenant, scheduled_at, run_id from pgsched._unrun_one_offs u
where reported_until > statement_timestamp()
    and (select removed is null and timing is not null from pgsched._schedules where id = u.schedule_id)
    and (select true from pgsched._dismissed where run_id = u.run_id) is null;

create or replace function pgsched._shortest_leap() returns interval language sql immutable
return interval '1 minute';

create or replace function pgsched._retime() returns trigger language plpgsql as $$
declare
    moment timestamptz := clock_timestamp();
    settled timestamptz := greatest(old.checkpoint, (old.earlier -> -1 ->> 'until')::timestamptz);
    earliest timestamptz;
    latest timestamptz;
    cut timestamptz;
    -- A paused one-off that may have fallen due in its tenant's zone, which only the planner can read.
    may_be_missed boolean := old.paused_due_at > moment and old.timing ? 'wall_at';
begin
    if new.paused and not old.paused and new.follows_job and old.follows_job then
        -- The pause of its job may be reaching it late.
        moment := coalesce((select toggled_at from pgsched._jobs where name = old.job and paused), moment);
    end if;
    if may_be_missed then
        may_be_missed := (pgsched._one_off_range(old.timing)).earliest <= moment;
    end if;
    if new.timing is distinct from old.timing then
        select * into earliest, latest from pgsched._one_off_range(new.timing);
    else
        new.next_due_at := null;
        new.following_at := null;
    end if;
    if latest <= settled then
        raise exception 'Job "%", schedule "%": at=% would never fire, as this schedule has dealt with everything up to %. Give a later instant, or use trigger.',
            old.job, old.key, coalesce(new.timing ->> 'wall_at', latest::text), settled using errcode = 'PS004', column = 'at';
    end if;
    cut := greatest(settled, least(moment, latest - interval '1 microsecond'));
    if old.earlier is not null or old.wake_at <= moment or old.next_due_at <= moment or may_be_missed
        or (old.error is not null and old.wake_at is not null)
        -- In a tenant's zone it may have passed. The planner looks for it when it finds a replaced timing.
        or (new.timing ? 'wall_at' and earliest <= cut)
    then
        new.earlier := coalesce(old.earlier, '[]') || (
            jsonb_build_object('timing', case when not old.paused then old.timing::text end, 'until', cut)
            || case when may_be_missed then jsonb_build_object('paused_timing', old.timing::text) else '{}' end);
    else
        new.checkpoint := cut;
    end if;
    if new.paused or new.timing is null then
        new.next_due_at := null;
        new.following_at := null;
    end if;
    new.wake_at := case
        when new.earlier is not null then least(old.wake_at, moment)
        when not new.paused and new.timing is not null then pgsched._first_visit(new.timing, new.next_due_at, moment) end;
    if new.paused <> old.paused then
        new.owed_first := null;
        new.owed_second := null;
    end if;
    new.error := null;
    return new;
end $$;

create or replace function pgsched._review_page() returns integer language sql immutable
return 1000;

create or replace function pgsched._rewind_schedules(
    p_after_id bigint, p_most integer, p_resume_from timestamptz, p_jump interval,
    out last_id bigint, out passed_over boolean
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    since constant timestamptz := p_resume_from - p_jump;
begin
    with page as materialized (
        -- A schedule in error may also be backing off until a time of the wrong clock.
        select id, greatest(checkpoint, created_at, (earlier -> -1 ->> 'until')::timestamptz,
            case when error is not null then wake_at - pgsched._clock_tolerance() end) > clock_timestamp() as wrong
        from pgsched._schedules where id > p_after_id order by id limit p_most
    ), locked as materialized (
        select s.* from page, lateral (
            select id, job, key, tenant_id, not paused and timing is not null as active
            from pgsched._schedules where id = page.id for update skip locked) s
        where page.wrong
    ), gaps as materialized (
        select l.id as schedule_id, r.id, r.missed_from from locked l, lateral (
            select * from pgsched._keyed_runs(l.job, l.key, l.tenant_id, since, 'infinity')
            union all
            select * from pgsched.runs
            where l.key is null and job = l.job and outcome = 'missed' and scheduled_at >= since
                and schedule_key is null) r
        where r.outcome = 'missed' and r.occurrence_id is null and r.finished_at > clock_timestamp()
            and (l.active or r.missed_from > p_resume_from)
    ), deleted as (
        delete from pgsched.runs where id = any (array(select id from gaps))
    ), rewound as (
        update pgsched._schedules s
        set rewound_from = greatest(s.rewound_from, s.checkpoint),
            checkpoint = least(s.checkpoint, p_resume_from, l.first_missed - interval '1 microsecond'),
            created_at = least(s.created_at, p_resume_from),
            earlier = (
                select jsonb_agg(old || jsonb_build_object(
                    'until', least((old ->> 'until')::timestamptz, p_resume_from)) order by place)
                from jsonb_array_elements(s.earlier) with ordinality e (old, place)),
            wake_at = case when l.active or s.earlier is not null then statement_timestamp() end,
            next_due_at = null, following_at = null,
            owed_first = case when s.owed_first <= p_resume_from then s.owed_first end,
            owed_second = case when s.owed_second <= p_resume_from then s.owed_second end
        from (
            select id, bool_or(active) as active, min(missed_from) as first_missed
            from (select id, active, null::timestamptz as missed_from from locked
                  union all select schedule_id, null, missed_from from gaps) each_row
            group by id) l
        where s.id = l.id
    )
    select case when count(*) = p_most then max(id) end,
        count(*) filter (where wrong) > (select count(*) from locked)
    into last_id, passed_over from page;
    perform pg_notify('pgsched', 'plan');
end $$;

create or replace function pgsched._schedule_was_removed(run pgsched.runs) returns boolean
language plpgsql stable as $$
begin
    if exists (select from pgsched._schedule_of(run.job, run.schedule_key, run.tenant_id)) then
        return false;
    elsif run.origin = 'rerun' then
        -- Judge by the run that it repeats.
        select * into run from pgsched.runs r
        where r.job = run.job and r.schedule_key = run.schedule_key and r.scheduled_at = run.scheduled_at
            and (r.tenant_id = run.tenant_id or (r.tenant_id is null and run.tenant_id is null))
        order by r.id + 0 limit 1;
    end if;
    return run.origin in ('schedule', 'catch-up', 'backfill') or exists (
        select from pgsched._requests
        where done_at >= run.started_at and kind = 'unschedule' and job = run.job and key = run.schedule_key
            and (tenant_id is null or tenant_id = run.tenant_id));
end $$;

create or replace function pgsched._set_failing(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    insert into pgsched._failing as old (job, key, tenant, run_id, scheduled_at)
    select job, key, tenant, run_id, scheduled_at from (
        select distinct on (1, 2, 3) r.job, coalesce(r.schedule_key, '') as key,
            coalesce(r.tenant_id, '') as tenant, o.run_id, r.scheduled_at, r.run
        from unnest(run_ids) given (id),
        lateral (select runs as run, * from pgsched.runs where id = given.id offset 0) r,
        lateral (
            select * from pgsched._recorded_outcome(r.job, r.schedule_key, r.tenant_id, r.scheduled_at)
            offset 0) o
        where o.outcome = 'failed'
            -- A mistyped tenant in a manual run is no lane that could ever recover.
            and (r.error_code, r.origin) is distinct from ('INVALID_TENANT', 'manual')
        order by 1, 2, 3, r.scheduled_at desc offset 0) lane
    where case
        -- The row of a lane that is failing already holds its newest decided instant.
        when (select scheduled_at is not null from pgsched._failing f
              where (f.job, f.key, f.tenant) = (lane.job, lane.key, lane.tenant)) then true
        when key <> '' and pgsched._schedule_was_removed(run) then false
        else not pgsched._has_newer_decision(job, nullif(key, ''), nullif(tenant, ''), scheduled_at) end
    on conflict (job, key, tenant) do update
    set run_id = excluded.run_id, scheduled_at = excluded.scheduled_at, departed_at = null
    where pgsched._instant_order(excluded.scheduled_at) >= pgsched._failure_order(old.scheduled_at, old.run_id);
end $$;

create or replace function pgsched._set_paused(p_job text, p_key text, p_tenant text, p_paused boolean)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    schedules bigint;
    tenants bigint := 0;
    step constant integer := 5000;
    left_for_later bigint := 0;
    first bigint[];
begin
    perform pgsched._check(p_job, p_key, p_tenant, null);
    if p_key is null and p_tenant is null then
        update pgsched._jobs set paused = p_paused, toggled_at = clock_timestamp()
        where name = p_job and paused <> p_paused;
        if p_paused and not exists (
            select from pgsched._workers w join pgsched._manifests m using (manifest)
            where m.job = p_job and m.code_version = 1)
        then
            select count(timing) into left_for_later from (
                select timing from pgsched._schedules
                where job = p_job and follows_job and not paused and key is not null offset step) later;
        end if;
    end if;
    if left_for_later > 0 then
        first := array(
            (select id from pgsched._schedules
             where job = p_job and follows_job and not paused and key is not null limit step)
            union all
            select id from pgsched._schedules where job = p_job and not paused and (not follows_job or key is null));
    end if;
    with changed as (
        update pgsched._schedules set paused = p_paused, follows_job = p_key is null and p_tenant is null
        where job = p_job and paused <> p_paused and (p_key is null or coalesce(key, '') = p_key)
            and (p_tenant is null or tenant_id = p_tenant) and removed is null
            and (first is null or id = any (first))
        returning timing
    )
    select count(timing) + left_for_later into schedules from changed;
    if not p_paused then
        update pgsched._paused_tenants set resumed_at = clock_timestamp()
        where job = p_job and resumed_at is null and (p_key is null or key = p_key)
            and (p_tenant is null or tenant = p_tenant);
        get diagnostics tenants = row_count;
    elsif p_tenant is not null and (select per_tenant from pgsched._jobs where name = p_job) then
        insert into pgsched._paused_tenants
        select job, coalesce(key, ''), p_tenant, clock_timestamp() from pgsched._schedules s
        where job = p_job and tenant_id is null and timing is not null
            and (p_key is null or coalesce(key, '') = p_key)
            and not exists (
                select from pgsched._paused_tenants p
                where (p.job, p.key, p.tenant) = (s.job, coalesce(s.key, ''), p_tenant)
                    and resumed_at is null);
        get diagnostics tenants = row_count;
    end if;
    insert into pgsched._changes (job, key, tenant_id, kind)
    select p_job, p_key, p_tenant, case when p_paused then 'paused' else 'resumed' end
    where schedules + tenants > 0;
    perform pg_notify('pgsched', 'plan');
    return schedules + tenants;
end $$;

create or replace function pgsched._settle(endings jsonb) returns table (ending_id bigint, run pgsched.runs)
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    given pgsched._ending[] := array(
        select e from jsonb_populate_recordset(null::pgsched._ending, endings) e);
    held pgsched._ending[];
    -- Occurrences whose id was already in the history, and the ids that they get instead.
    old_ids bigint[];
    new_ids bigint[];
    committed_runs bigint[];
    jobs text[];
    keys text[];
    tenants text[];
begin
    held := array(
        select e from unnest(given) e where (
            select true from pgsched._occurrences where id = e.id and token = e.token
            for update skip locked));

    select array_agg(e.id), array_agg(pgsched._renumber(e.id, e.token)) into old_ids, new_ids
    from unnest(held) e where (
        select not pgsched._is_completion_of(r, o) from pgsched.runs r, pgsched._occurrences o
        where r.occurrence_id = e.id and r.attempt = e.attempt and o.id = e.id and o.token = e.token);
    if old_ids is not null then
        held := array(
            select jsonb_populate_record(e, jsonb_build_object(
                'id', coalesce(new_ids[array_position(old_ids, e.id)], e.id)))
            from unnest(held) e);
    end if;

    with decided as materialized (
        select e.*, o.*,
            o.committed is null and e.retry_in is not null and o.recoverable and not o.cancelled
                and (e.charge is distinct from 'crash' or o.crashes < 3) as again
        from unnest(held) e, lateral (
            select ctid as tid, job, key, tenant, scheduled_at, started_at, origin, worker, crashes,
                recoverable, cancelled, time_zone, args, request_id, period as planned_period, for_other_period,
                (select ctid from pgsched.runs r
                 where occurrence_id = e.id and r.attempt = e.attempt) as committed
            from pgsched._occurrences where id = e.id and token = e.token offset 0) o
    ), written as (
        insert into pgsched.runs (
            occurrence_id, job, schedule_key, tenant_id, scheduled_at, started_at, finished_at,
            duration, attempt, origin, outcome, error_code, error, traceback, will_retry, result,
            missed_from, missed_count, worker, correlation_id, trace_id, time_zone, args, request_id,
            period, for_other_period)
        select id, job, nullif(key, ''), nullif(tenant, ''), scheduled_at,
            coalesce(to_timestamp(start), case when charge = 'crash' then started_at end),
            coalesce(to_timestamp(start + took), clock_timestamp()), make_interval(secs => took),
            attempt, origin, outcome, error_code, error, traceback, again, result::jsonb,
            case when outcome = 'missed' then scheduled_at end, case when outcome = 'missed' then 1 end,
            worker, correlation_id, trace_id, time_zone, case when outcome = 'failed' then args end,
            request_id, coalesce(period, planned_period), for_other_period
        from decided where committed is null
    ), resulted as (
        update pgsched.runs r set result = d.result::jsonb
        from decided d where r.ctid = d.committed and d.result is not null
    ), period_done as (
        insert into pgsched._periods as p (job, key, tenant, period, scheduled_at, done_at)
        select distinct on (job, key, tenant, period) job, key, tenant, period, scheduled_at, clock_timestamp()
        from decided where outcome = 'succeeded' and period is not null and committed is null
        on conflict (job, tenant, period, key) do update
        set is_open = false, scheduled_at = excluded.scheduled_at, done_at = excluded.done_at where p.is_open
    ), requeued as (
        update pgsched._occurrences o
        set state = 'pending', worker = null, started_at = null, token = o.token + 1,
            period = coalesce(d.period, d.planned_period),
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
    select array_agg(job), array_agg(key), array_agg(tenant),
        array_agg((select id from pgsched.runs where ctid = committed)) filter (where committed is not null)
    into jobs, keys, tenants, committed_runs
    from decided where not again;
    -- The trigger on runs leaves this to us: a user's transaction never writes a lane.
    perform pgsched._clear_problems(committed_runs) where committed_runs is not null;

    if exists (select from pgsched._occurrences where state = 'waiting') then
        perform pgsched._promote(jobs, keys, tenants);
    end if;
    return query
    select e.id, (
        select r from pgsched.runs r
        where occurrence_id = coalesce(new_ids[array_position(old_ids, e.id)], e.id) and r.attempt = e.attempt)
    from unnest(given) e
    where (select true from pgsched._occurrences where id = e.id and token = e.token) is null;
end $$;

create or replace function pgsched._stop_reason(kind text) returns text language sql immutable
return case kind when 'cancel' then 'Cancelled on request.' else 'Its schedule was removed.' end;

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
            where job = j.name and follows_job and paused = (not j.paused) limit 1)),
        array(select id from pgsched._occurrences o where o.cancelled and worker = p_worker)
    into oldest_code, manifests, silence, orphans, waiters, expired, stops, strays, cancelled;
end $$;

create or replace function pgsched._tidy_problems() returns void language plpgsql set jit = off as $$
begin
    delete from pgsched._unrun_one_offs where ctid = any (array(
        select ctid from pgsched._unrun_one_offs u
        where reported_until <= statement_timestamp()
            or (select true from pgsched._dismissed where run_id = u.run_id)
        for update skip locked));
    if not exists (select from pgsched._dismissed) then
        return;
    end if;
    delete from pgsched._failing where ctid = any (array(
        select ctid from pgsched._failing f where (select true from pgsched._dismissed where run_id = f.run_id)
        for update skip locked));
    delete from pgsched._expired_instants where ctid = any (array(
        select ctid from pgsched._expired_instants e
        where (select true from pgsched._dismissed where run_id = e.run_id)
        for update skip locked));
    delete from pgsched._dismissed where run_id = any (array(
        select run_id from pgsched._dismissed
        except select run_id from pgsched._failing
        except select run_id from pgsched._unrun_one_offs
        except select run_id from pgsched._expired_instants));
end $$;

create or replace function pgsched._two_missed_beats() returns interval language sql immutable
return interval '2.5 s';

create or replace view pgsched._unplanned as
select job, key, unnest(case when listed then tenants else '{""}' end) collate "C" as tenant, scheduled_at,
    time_zone, request_id, origin
from pgsched._pages;

create or replace function pgsched._unused_occurrence_id() returns bigint language plpgsql as $$
declare
    drawn bigint;
begin
    loop
        drawn := nextval('pgsched._occurrence_ids');
        exit when not exists (select from pgsched.runs where occurrence_id = drawn)
            and not exists (select from pgsched._occurrences where id = drawn);
    end loop;
    return drawn;
end $$;

create or replace function pgsched._watch_clock(out now timestamptz, out needs_repair boolean)
language plpgsql set jit = off set lock_timeout = '2s' as $$
declare
    last_read timestamptz;
    latest timestamptz;
begin
    select read_at into last_read from pgsched._clock for update;
    now := clock_timestamp();
    needs_repair := exists (select from pgsched._clock_correction where not repaired);
    update pgsched._clock set read_at = now;
    if now > last_read + pgsched._shortest_leap() then
        delete from pgsched._clock_leaps where to_time < last_read - interval '30 days';
        insert into pgsched._clock_leaps values (last_read, now) on conflict do nothing;
    end if;

    -- The others show a jump that was over between two readings, or that older workers saw alone.
    latest := greatest(last_read, case when not needs_repair then greatest(
        (select max(greatest(seen_at, unbroken_since)) from pgsched._workers),
        (select max(last_at) from pgsched._marks),
        (select max((select checkpoint from pgsched._schedules
                     where job = j.name and tenant_id is null and key is null limit 1))
         from pgsched._jobs j)) end);
    if latest is null or latest <= clock_timestamp() + pgsched._clock_tolerance() then
        return;
    end if;

    needs_repair := true;
    -- A run that began under the wrong clock may end after the repair. That is no new correction.
    update pgsched._clock_correction set resume_from = now, after_id = 0, passed_over = false, repaired = false
    where last_read <= now + pgsched._clock_tolerance() and latest - now
        between from_time - to_time - pgsched._shortest_leap() and from_time - to_time + pgsched._shortest_leap();
    if not found then
        delete from pgsched._clock_correction;
        insert into pgsched._clock_correction (from_time, to_time, resume_from) values (latest, now, now);
        delete from pgsched._clock_leaps where to_time > now;
        update pgsched._clock_leaps set witnessed = false where witnessed;
    end if;
end $$;

create or replace function pgsched._watch_one_off() returns trigger language plpgsql as $$
declare
    once timestamptz := (pgsched._one_off_range(new.timing)).latest;
begin
    if tg_op = 'UPDATE' and (new.timing, new.paused) is not distinct from (old.timing, old.paused) then
        return new;
    elsif tg_op = 'UPDATE' and old.paused_due_at <= clock_timestamp() then
        perform pgsched._miss_one_off(old.id);
    end if;
    if tg_op = 'UPDATE' and new.timing ? 'wall_at' and new.timing = old.timing then
        once := coalesce(old.next_due_at, once);  -- the planner has read the tenants' zones
    end if;
    new.paused_due_at := case
        when new.paused and once > greatest(new.checkpoint, (new.earlier -> -1 ->> 'until')::timestamptz)
        then once end;
    return new;
end $$;

create or replace function pgsched.backfill(
    job text, start timestamptz, "end" timestamptz, key text default null,
    tenant_id text default null, force boolean default false
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    request bigint := pgsched._request('backfill', job, key, tenant_id, null, start, "end", force);
begin
    -- A worker of schema 1 would pass over the schedules that it cannot read, and report success.
    update pgsched._requests r set needs_version = 2
    where r.id = request and exists (
        select from pgsched._schedules s
        where s.job = job and s.needs_version > 1 and (key is null or coalesce(s.key, '') = key)
            and (tenant_id is null or s.tenant_id = tenant_id or s.tenant_id is null));
    return request;
end $$;

create or replace function pgsched.dismiss(job text, key text default null, tenant_id text default null)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    lanes bigint;
begin
    perform pgsched._check(job, key, tenant_id, null);
    with problems as (
        select f.job, coalesce(f.schedule_key, '') as key, coalesce(f.tenant_id, '') as tenant, f.run_id
        from pgsched.failing f
        union all
        select o.job, o.key, o.tenant, o.run_id from pgsched._reported_one_offs o
    ), chosen as (
        select * from problems p
        where p.job = job and (key is null or p.key = key) and (tenant_id is null or p.tenant = tenant_id)
    ), dismissed as (
        insert into pgsched._dismissed
        select run_id from chosen
        union
        select run_id from pgsched._expired_instants e where e.job = job and key is null and tenant_id is null
        order by 1
        on conflict do nothing
    )
    select count(distinct (c.key, c.tenant)) into lanes from chosen c;
    return lanes;
end $$;

create or replace function pgsched.forget(job text) returns void language plpgsql as $$
#variable_conflict use_variable
begin
    perform pgsched._check(job, null, null, null);
    if exists (select from pgsched._workers w join pgsched._manifests m using (manifest)
               where m.job = job and w.seen_at + w.lease > clock_timestamp()) then
        raise exception 'A live worker still declares "%". Remove it from the code and deploy, then forget it.',
            job using errcode = 'PS003';
    end if;
    perform pgsched._request('cancel', job, null, null);
    -- No worker is left to plan its pages. One row accounts for all the lanes of each instant.
    with dropped as (
        delete from pgsched._pages p where p.job = job returning p.key, p.scheduled_at, p.origin, p.request_id
    ), recorded as (
        insert into pgsched.runs (job, schedule_key, scheduled_at, origin, request_id, outcome, error)
        select distinct job, nullif(d.key, ''), d.scheduled_at, d.origin, d.request_id, 'cancelled',
            'The job was forgotten before all its tenants were planned.'
        from dropped d
    )
    update pgsched._requests r set done_at = clock_timestamp(), planned = r.counted
    where r.id in (select d.request_id from dropped d);
    delete from pgsched._unserved u where u.job = job;
    delete from pgsched._schedules s where s.job = job;
    delete from pgsched._paused_tenants p where p.job = job;
    delete from pgsched._failing f where f.job = job;
    delete from pgsched._manifests m where m.job = job;
    update pgsched._jobs set forgotten = true, paused = false, digest = '' where name = job;
end $$;

create or replace view pgsched.occurrences as
select id, job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at,
    state, attempt, worker, started_at,
    (select value from pgsched._progress p where occurrence_id = o.id order by p.id desc limit 1) as progress,
    origin, run_at, args, request_id, period
from pgsched._occurrences o;
comment on view pgsched.occurrences is 'What is planned and not finished.';
comment on column pgsched.occurrences.id is 'Becomes runs.occurrence_id.';
comment on column pgsched.occurrences.job is 'The job''s name.';
comment on column pgsched.occurrences.schedule_key is 'The stored schedule''s key. Null for the schedule declared in code.';
comment on column pgsched.occurrences.tenant_id is 'The tenant, if any.';
comment on column pgsched.occurrences.scheduled_at is 'The instant that it stands for.';
comment on column pgsched.occurrences.state is 'pending (for a worker), waiting (for its lane) or running.';
comment on column pgsched.occurrences.attempt is 'How many times it has started.';
comment on column pgsched.occurrences.worker is 'The worker that is running it.';
comment on column pgsched.occurrences.started_at is 'When that worker claimed it.';
comment on column pgsched.occurrences.progress is 'What save_progress last stored.';
comment on column pgsched.occurrences.origin is 'As in runs.';
comment on column pgsched.occurrences.run_at is 'It does not start before this: jitter and retries move it.';
comment on column pgsched.occurrences.args is 'Its arguments.';
comment on column pgsched.occurrences.request_id is 'The trigger, backfill or re-run that asked for it.';
comment on column pgsched.occurrences.period is 'Its once_per period. Null without one, or if the worker that starts it works that out.';

create or replace view pgsched.periods as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, period, scheduled_at, done_at,
    times_reopened
from pgsched._periods where not is_open;
comment on view pgsched.periods is 'The once_per periods that are done. Retention never deletes them.';
comment on column pgsched.periods.job is 'The job''s name.';
comment on column pgsched.periods.schedule_key is 'The key under which it succeeded, if any.';
comment on column pgsched.periods.tenant_id is 'The tenant, if any.';
comment on column pgsched.periods.period is 'Such as 2026, 2026-09, 2026-W38 or 2026-09-15.';
comment on column pgsched.periods.scheduled_at is 'The instant of the run that succeeded. Null if that was before schema 2.';
comment on column pgsched.periods.done_at is 'When it succeeded. Null if that was before schema 2.';
comment on column pgsched.periods.times_reopened is 'How often it has been reopened in this lane.';

create or replace function pgsched.reopen(
    job text, period text, key text default null, tenant_id text default null, everyone boolean default false
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    is_shared boolean := (select once_per_tenant from pgsched._jobs where name = job);
    live bigint;
    reopened bigint;
begin
    perform pgsched._check(job, key, tenant_id, null);
    period := pgsched._read_period(job, period);
    if (tenant_id is not null) = coalesce(everyone, false) then
        raise exception 'reopen needs either a tenant_id or everyone => true.' using errcode = 'PS003';
    end if;
    select o.id into live from pgsched._occurrences o
    where o.job = job and (o.state = 'pending' or o.state = 'running' or o.state = 'waiting')
        and (tenant_id is null or o.tenant = tenant_id)
        and (key is null or o.key = key or (is_shared and o.tenant <> ''))
        and pgsched._counts_for(period, o.period, o.scheduled_at, o.time_zone)
    limit 1;
    if found then
        raise exception 'Job "%": % cannot be reopened while its occurrence % is waiting or running. Wait for that to end, or cancel it.',
            job, period, live using errcode = 'PS003';
    end if;
    update pgsched._periods p set is_open = true, times_reopened = p.times_reopened + 1
    from pgsched._matching_periods(job, period, key, tenant_id) m
    where (p.job, p.tenant, p.period, p.key) = (m.job, m.tenant, m.period, m.key) and not p.is_open;
    get diagnostics reopened = row_count;
    return reopened;
end $$;
comment on function pgsched.reopen is 'Lets a once_per period run again. Gives how many lanes it reopened.';

create or replace function pgsched.rerun(
    job text, since timestamptz, until timestamptz default null, tenant_id text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    request bigint;
begin
    until := coalesce(until, clock_timestamp());
    request := pgsched._request('rerun', job, null, tenant_id, null, since, until);
    if (select definition #>> '{policy,once_per}' from pgsched._jobs where name = job) is null then
        return request;
    end if;
    -- A worker of schema 1 would run these again for the period of their instant, which is not theirs.
    if exists (
        select from pgsched.runs r
        where r.job = job and r.outcome = 'failed' and r.scheduled_at >= since and r.scheduled_at < until
            and r.for_other_period and (tenant_id is null or r.tenant_id = tenant_id))
        or exists (select from pgsched._occurrences o where o.job = job and o.needs_version > 1 and o.for_other_period)
    then
        update pgsched._requests r set needs_version = 2 where r.id = request;
    end if;
    return request;
end $$;

-- schedule has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.schedule rename to _replaced;
create or replace function pgsched.schedule(
    job text, key text, tenant_id text default null, args jsonb default null,
    cron text default null, time_zone text default null,
    every interval default null, "offset" interval default null, at timestamptz default null,
    starts_at timestamptz default null, ends_at timestamptz default null,
    exclude date[] default null, dst_gap text default null,
    rrule text default null, calendar text default null, roll text default null,
    offset_business_days integer default null, measured_from text default null
) returns boolean language plpgsql set timezone = 'UTC' as $$
begin
    perform pgsched._check(job, key, tenant_id, args);
    if coalesce(key, '') = '' then
        raise exception 'A stored schedule needs a key.' using errcode = 'PS004', column = 'key';
    elsif not pgsched._is_readable(concat_ws(' ', cron, time_zone, dst_gap, rrule, calendar, roll, measured_from)) then
        raise exception 'The schedule holds bytes that are not UTF-8. Send them as UTF-8.' using errcode = 'PS004';
    elsif at not between '1970-01-01Z' and '9000-01-01Z' then
        raise exception 'at must lie between the years 1970 and 9000.' using errcode = 'PS004', column = 'at';
    end if;
    return 0 < pgsched._put_schedules(job, jsonb_build_array(jsonb_build_object(
        'key', key, 'tenant_id', tenant_id, 'args', args, 'next_due_at', at,
        'timing', jsonb_strip_nulls(jsonb_build_object(
            'cron', cron, 'time_zone', nullif(time_zone, 'UTC'),
            'every', pgsched._seconds(every), 'offset', pgsched._seconds("offset"), 'at', at,
            'starts_at', starts_at, 'ends_at', ends_at, 'exclude', exclude,
            'dst_gap', nullif(dst_gap, 'skip'), 'rrule', rrule, 'calendar', calendar, 'roll', nullif(roll, 'skip'),
            'offset_business_days', nullif(offset_business_days, 0),
            'measured_from', nullif(measured_from, 'start'))))));
end $$;
do $$
declare
    step text;
begin
    for step in
        select format(
            case proname when '_replaced'
                then 'grant execute on function pgsched.schedule to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.schedule from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('schedule', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;

create or replace view pgsched.schedules as
select job, key, timing ->> 'cron' as cron,
    -- Compared as JSON, so that a value that no interval can hold cannot break the view.
    case when timing -> 'every' between '0' and '1e12'
         then (timing -> 'every')::float8 * interval '1 second' end as every,
    coalesce(timing ->> 'time_zone', 'UTC') as time_zone, tenant_id, args, paused, checkpoint,
    case when (select enabled from pgsched._jobs where name = job) then next_due_at end as next_due_at,
    error, (timing ->> 'at')::timestamptz as at, timing,
    timing ->> 'rrule' as rrule, timing ->> 'calendar' as calendar
from pgsched._schedules
where timing is not null;
comment on view pgsched.schedules is 'Declared and stored schedules.';
comment on column pgsched.schedules.job is 'The job''s name.';
comment on column pgsched.schedules.key is 'Null for the schedule declared in code.';
comment on column pgsched.schedules.cron is 'Its cron expression, if any.';
comment on column pgsched.schedules.every is 'Its interval, if any.';
comment on column pgsched.schedules.time_zone is 'An IANA zone, or "tenant".';
comment on column pgsched.schedules.tenant_id is 'The one tenant that it runs for, if any.';
comment on column pgsched.schedules.args is 'Given to the handler.';
comment on column pgsched.schedules.paused is 'Whether it is paused.';
comment on column pgsched.schedules.checkpoint is 'Every instant up to this one has been dealt with.';
comment on column pgsched.schedules.next_due_at is 'Its next instant.';
comment on column pgsched.schedules.error is 'Why it cannot be planned.';
comment on column pgsched.schedules.at is 'Its only instant, if it fires once.';
comment on column pgsched.schedules.timing is 'All its schedule options; lengths are in seconds.';
comment on column pgsched.schedules.rrule is 'Its recurrence rule, if any.';
comment on column pgsched.schedules.calendar is 'The name of its business calendar, or "tenant".';

-- trigger has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.trigger rename to _replaced;
create or replace function pgsched.trigger(
    job text, key text default null, tenant_id text default null, args jsonb default null,
    scheduled_at timestamptz default null, period text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    request bigint := pgsched._request('trigger', job, coalesce(key, ''), tenant_id, args, scheduled_at);
begin
    if period is not null then
        update pgsched._requests r set period = pgsched._read_period(job, period), needs_version = 2
        where r.id = request;
    end if;
    return request;
end $$;
do $$
declare
    step text;
begin
    for step in
        select format(
            case proname when '_replaced'
                then 'grant execute on function pgsched.trigger to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.trigger from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('trigger', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;

create or replace function pgsched._instant_order(instant timestamptz) returns numeric language sql stable
return extract(epoch from instant)
    - case when instant > statement_timestamp() + pgsched._clock_tolerance() then 1e12 else 0 end;

create or replace function pgsched._release_occurrences(p_margin interval, p_most integer) returns integer
language sql as $$
    with stuck as materialized (
        select ctid as tid, attempt = 0 and origin in ('schedule', 'catch-up') as planned_again
        from pgsched._occurrences o
        where run_at > statement_timestamp() + p_margin and (
            scheduled_at > statement_timestamp() + p_margin
            -- Otherwise, jitter is a good reason to wait, and so is a backoff under the right clock.
            or (attempt = 0 and origin not in ('schedule', 'catch-up'))
            or (attempt > 0 and not exists (
                select from pgsched.runs r
                where occurrence_id = o.id and r.attempt = o.attempt
                    and finished_at <= statement_timestamp() + pgsched._clock_tolerance())))
        limit p_most for no key update skip locked
    ), deleted as (
        delete from pgsched._occurrences where ctid = any (array(select tid from stuck where planned_again))
    ), released as (
        update pgsched._occurrences
        set run_at = statement_timestamp(), expires_at = expires_at - (run_at - statement_timestamp()),
            -- A trigger stands for the moment of asking, and must not use up a period of the future.
            scheduled_at = case when attempt = 0 and origin = 'manual'
                then least(scheduled_at, statement_timestamp()) else scheduled_at end,
            period = case when attempt = 0 and origin = 'manual' and for_other_period is null
                and scheduled_at > statement_timestamp() then null else period end
        where ctid = any (array(select tid from stuck where not planned_again))
    )
    select count(*) from stuck
$$;

create or replace function pgsched._is_readable(value text) returns boolean language sql stable
return getdatabaseencoding() = 'UTF8' or pgsched._converts_to_utf8(value);

create or replace view pgsched._recorded_outcomes as
select job, schedule_key, tenant_id, scheduled_at,
    case when (worst).id is not null then split_part((worst).outcome, '-', 1) else case run_id
        when succeeded then 'succeeded' when failed then 'failed'
        when cancelled then 'cancelled' when missed then 'missed'
        else 'skipped' end end as outcome,
    run_id,
    coalesce(succeeded, failed, skipped) is not null as decided,
    run_id is not distinct from retried as will_retry
from (
    select *, case
        when (worst).id is not null then (worst).id
        when failed > coalesce(greatest(succeeded, skipped), 0) then failed
        else coalesce(succeeded, skipped, newest) end as run_id
    from (
        -- The id of the last run of each kind.
        select job, schedule_key, tenant_id, scheduled_at, max(id) as newest,
            max(id) filter (where outcome = 'succeeded') as succeeded,
            max(id) filter (where outcome = 'failed') as failed,
            max(id) filter (where outcome = 'skipped-done') as skipped,
            max(id) filter (where outcome = 'cancelled') as cancelled,
            max(id) filter (where outcome = 'missed') as missed,
            max(id) filter (where will_retry) as retried,
            -- Periods that differ only because once_per or the zone has changed are not several.
            case when bool_or(for_other_period) and min(period) < max(period)
                    and length(min(period)) = length(max(period))
                then (pgsched._deciding_runs(job, schedule_key, tenant_id, scheduled_at))[1] end as worst
        from pgsched.runs
        group by job, scheduled_at, tenant_id, schedule_key) last_runs) chosen;

create or replace view pgsched._job_warnings as
select name as job,
    'The database''s clock was set back. Schedules are stopped until a worker has moved them back too.'
        as warning,
    true as fails_health
from pgsched._jobs j
where exists (select from pgsched._clock where read_at > statement_timestamp() + pgsched._clock_tolerance())
    or exists (select from pgsched._clock_correction where not repaired)
    or (select checkpoint > statement_timestamp() + pgsched._clock_tolerance() from pgsched._schedules
        where job = j.name and tenant_id is null and key is null limit 1)
union all
select name, format('The database''s clock was set back from %s to %s. Schedules have resumed.',
    pgsched._utc_text(from_time), pgsched._utc_text(to_time)), false
from pgsched._clock_correction, pgsched._jobs
where repaired and to_time > statement_timestamp() - interval '1 day'
union all
select name, format(
    'Instants up to %s ran early, while the database''s clock was ahead. Those that ran are not '
    'repeated, and their once_per periods stay done.', pgsched._utc_text(early.scheduled_at)), false
from pgsched._jobs j, lateral (
    select scheduled_at from pgsched.runs
    where job = j.name and scheduled_at > statement_timestamp() and started_at is not null
    order by scheduled_at desc limit 1) early
where exists (select from pgsched._clock_correction)
union all
select name, format('The database''s clock jumped ahead from %s to %s. If that is wrong, correct it.',
    pgsched._utc_text(from_time), pgsched._utc_text(to_time)), false
from (
    select * from pgsched._clock_leaps
    where witnessed and to_time between statement_timestamp() - interval '1 day' and statement_timestamp()
    order by to_time desc limit 1) leap,
    pgsched._jobs
union all
select job, format(
    'Its workers have different time zone rules (%s), and may disagree on when it is due. '
    'Install one version of tzdata for all of them.',
    string_agg(distinct zone_rules, ', ' order by zone_rules)), false
from pgsched._job_workers
where (select min(zone_rules) <> max(zone_rules) from pgsched._worker_details)
group by job having min(zone_rules) <> max(zone_rules)
union all
select distinct job, unnest(warnings), false from pgsched._job_workers where warnings <> '{}'
union all
select distinct job, warning, false
from pgsched._name_clashes c
where warn_from <= statement_timestamp() and 2 = (
    select count(distinct application) from pgsched._job_workers w
    where w.job = c.job and w.application in (c.application, c.other_application));

create or replace function pgsched._schedule_of(p_job text, p_key text, p_tenant text)
returns table (id bigint, earliest timestamptz, latest timestamptz) language sql stable as $$
    select id, (pgsched._one_off_range(timing)).* from (
        select id, timing from pgsched._schedules
        where job = p_job and tenant_id = p_tenant and key = p_key and removed is null
        union all
        select id, timing from pgsched._schedules
        where job = p_job and tenant_id is null and key = p_key and removed is null
        union all
        select id, timing from pgsched._schedules
        where job = p_job and tenant_id is null and key is null and p_key is null) candidates
    limit 1
$$;

create or replace view pgsched.failing as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, run_id,
    coalesce(scheduled_at, (select scheduled_at from pgsched.runs where id = f.run_id)) as scheduled_at
from pgsched._failing f
where departed_at is null
    and (not exists (select from pgsched._dismissed)
        or (select true from pgsched._dismissed where run_id = f.run_id) is null)
    -- Its schedule has been removed, and no worker has come to delete the row yet.
    and (key = '' or pgsched._covering((select pgsched._open_unschedules()) -> job, key, tenant) is null);
comment on view pgsched.failing is 'Lanes whose newest decided instant has failed.';
comment on column pgsched.failing.job is 'The job''s name.';
comment on column pgsched.failing.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.failing.tenant_id is 'The tenant, if any.';
comment on column pgsched.failing.run_id is 'The run that failed. Retention keeps it while the lane is failing.';
comment on column pgsched.failing.scheduled_at is 'The instant that failed.';

create or replace function pgsched._timing_needs(timing jsonb) returns integer language sql immutable
return pgsched._options_need(timing, '{cron,every,offset,at,time_zone,starts_at,ends_at,exclude,dst_gap}');

create or replace function pgsched._retention_time() returns timestamptz language sql stable as $$
    -- A leap that no worker has recorded yet is left out too.
    select case when statement_timestamp() > read_at + pgsched._shortest_leap() then read_at
                else statement_timestamp() end - make_interval(secs => (
        select coalesce(sum(extract(epoch from to_time - from_time)), 0) from pgsched._clock_leaps
        where to_time > read_at - interval '7 days'))
    from pgsched._clock
$$;

create or replace view pgsched._unfinished as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at, state,
    case when origin in ('backfill', 'rerun') then null
         when request_id is null then scheduled_at
         else (select created_at from pgsched._requests where id = work.request_id) end as expected_from,
    occurrence_id, attempt, time_zone
from (
    select job, key, tenant, scheduled_at, state, origin, id as occurrence_id, attempt, time_zone, request_id
    from pgsched._occurrences
    where state = 'pending' or state = 'running' or state = 'waiting'
    union all
    select job, key, tenant, scheduled_at, 'unplanned', origin, null, 0, time_zone, request_id
    from pgsched._unplanned) work;

create or replace function pgsched._excerpt(value text, length integer) returns text language sql stable
return case
    when pgsched._is_readable(left(value, length)) then left(value, length)
    -- A character has at most four bytes.
    when pgsched._is_readable(left(value, length - 1)) then left(value, length - 1)
    when pgsched._is_readable(left(value, length - 2)) then left(value, length - 2)
    when pgsched._is_readable(left(value, length - 3)) then left(value, length - 3)
    else left(encode(convert_to(left(value, length), getdatabaseencoding()), 'escape'), length) end;

create or replace function pgsched._recorded_outcome(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns table (outcome text, run_id bigint, decided boolean, will_retry boolean) language sql stable as $$
    select outcome, run_id, decided, will_retry from (
        select * from pgsched._recorded_outcomes
        where p_key is null and p_tenant is null and schedule_key is null and tenant_id is null
        union all
        select * from pgsched._recorded_outcomes
        where p_key is null and schedule_key is null and tenant_id = p_tenant and p_tenant is not null
        union all
        select * from pgsched._recorded_outcomes
        where p_tenant is null and schedule_key = p_key and tenant_id is null and p_key is not null
        union all
        select * from pgsched._recorded_outcomes
        where schedule_key = p_key and tenant_id = p_tenant and p_key is not null and p_tenant is not null
    ) shapes
    where job = p_job and scheduled_at = p_at
$$;

create or replace view pgsched._warnings as
select job, 'missed' as state, case count(*)
    when 1 then format('The one-off%s%s at %s UTC did not run.',
        ' "' || nullif(min(key), '') || '"', ' of tenant "' || nullif(min(tenant), '') || '"',
        to_char(min(scheduled_at) at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS'))
    else format('%s one-offs did not run.', count(*)) end as warning
from pgsched._reported_one_offs group by job
union all
select job, 'missed', format(
    'It keeps leaving tenants out: at %s recent instants, some could not start within expires_after. '
    'Add workers, or raise expires_after.', instants)
from pgsched._left_out
union all
select job, case when fails_health then 'error' end, warning from pgsched._job_warnings;

create or replace view pgsched.outcomes as
select job, schedule_key, tenant_id, scheduled_at,
    case when bool_or(run_id is null) then 'unfinished' else min(outcome) end as outcome,
    case when not bool_or(run_id is null) then min(run_id) end as run_id
from (
    select job, schedule_key, tenant_id, scheduled_at, outcome, run_id from pgsched._recorded_outcomes
    where case when tenant_id is null and outcome = 'missed'
               then not pgsched._gap_was_filled(job, schedule_key, scheduled_at) else true end
    union all
    select job, schedule_key, tenant_id, scheduled_at, null, null from pgsched._unfinished) lanes
group by job, scheduled_at, tenant_id, schedule_key;
comment on view pgsched.outcomes is 'How each lane did at each instant. Filter by job and scheduled_at.';
comment on column pgsched.outcomes.job is 'The job''s name.';
comment on column pgsched.outcomes.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.outcomes.tenant_id is 'The tenant, if any.';
comment on column pgsched.outcomes.scheduled_at is 'The instant.';
comment on column pgsched.outcomes.outcome is 'unfinished, succeeded, failed, skipped, cancelled or missed.';
comment on column pgsched.outcomes.run_id is 'The row of runs that gives the outcome. Null while it is unfinished.';

create or replace view pgsched.job_status as
with live as materialized (
    select manifest, count(*) as workers from pgsched._workers
    where seen_at + lease > statement_timestamp() group by manifest
), warnings as materialized (
    select jsonb_object_agg(job, to_jsonb(w)) as by_job from (
        select job, string_agg(warning, ' ' order by state, warning) as warning,
            bool_or(state = 'error') as error, bool_or(state = 'missed') as missed
        from (select * from pgsched._warnings limit (select null::bigint)) unlimited group by job) w
)
select j.name as job, j.definition ->> 'schedule' as schedule, j.enabled,
    (select count(*) from pgsched._occurrences
     where state = 'running' and job between j.name and j.name) as running,
    case when j.enabled then (
        select min(next_due_at) from pgsched._schedules where job = j.name) end as next_run_at,
    m.last_outcome, m.success_at as last_success_at, facts.overdue, facts.failing, facts.workers,
    facts.error, facts.paused, j.definition ->> 'in_words' as in_words, j.per_tenant,
    case
        when not j.enabled then 'disabled'
        when facts.error is not null or facts.warned -> 'error' = 'true' then 'error'
        when facts.failing > 0 then 'failing'
        when facts.overdue then 'overdue'
        when facts.warned -> 'missed' = 'true' then 'missed'
        when facts.paused then 'paused'
        when facts.workers = 0 then 'no worker'
        else 'healthy' end as state,
    facts.warned ->> 'warning' as warning
from pgsched._jobs j
left join lateral (
    select timing, paused, wake_at, next_due_at, following_at, owed_first, owed_second, error
    from pgsched._schedules where job = j.name and tenant_id is null and key is null limit 1) s on true
cross join lateral (
    select (array_agg(last_outcome order by last_at desc))[1] as last_outcome,
        max(success_at) as success_at, max(satisfied_at) as satisfied_at
    from pgsched._marks where job between j.name and j.name) m
cross join lateral (
    select make_interval(secs => (j.definition #>> '{policy,alert_after}')::float8) as alert_after,
        make_interval(secs => (j.definition #>> '{policy,late_after}')::float8) as late_after) limits
cross join lateral (
    select case when open then s.owed_first else s.next_due_at end as first,
        case when open then coalesce(s.owed_second, s.next_due_at) else s.following_at end as second
    from (select s.owed_first > coalesce(m.satisfied_at, '-infinity') as open) debt) owed
cross join lateral (select case when s.timing is null then j.paused else s.paused end as paused) pause
cross join lateral (
    select pause.paused,
        j.enabled and (
            -- The declared schedule has gone too long without a success.
            coalesce(not s.paused and s.timing is not null and statement_timestamp() >= case
                when limits.alert_after is null then owed.second else owed.first + limits.alert_after end, false)
            -- Any schedule, stored ones too, has instants that no worker has come to plan.
            or exists (
                select from pgsched._schedules late
                where late.job = j.name and late.next_due_at <= statement_timestamp()
                    and statement_timestamp() >= coalesce(
                        late.next_due_at + limits.alert_after, late.following_at,
                        late.next_due_at + limits.late_after))
            or coalesce(
                not s.paused and s.next_due_at is null
                    and s.wake_at + limits.late_after <= statement_timestamp(), false)
            -- A run that the next instant is measured from has been unfinished for too long.
            or (not pause.paused and exists (
                select from pgsched._from_end_lanes
                where job between j.name and j.name and overdue_at <= (select statement_timestamp())))
            -- One lane is still unfinished after alert_after. The first bound is the cheap one.
            or (limits.alert_after is not null and not pause.paused and exists (
                select from pgsched._unfinished
                where job between j.name and j.name
                    and scheduled_at <= (select statement_timestamp() - limits.alert_after)
                    and expected_from <= (select statement_timestamp() - limits.alert_after)))
        ) as overdue,
        (select count(*) from pgsched.failing where job between j.name and j.name) as failing,
        coalesce(s.error, (
            select format('Schedule "%s": %s', key, error) from pgsched._schedules
            where job = j.name and error is not null limit 1),
            (select error from pgsched._job_errors where job = j.name)) as error,
        (select coalesce(sum(workers), 0)::bigint from live
         where (select true from pgsched._manifests where manifest = live.manifest and job = j.name)) as workers,
        (select by_job -> j.name from warnings) as warned
    offset 0) facts
where j.forgotten between (select false) and (select false);
comment on view pgsched.job_status is 'A row for each job.';
comment on column pgsched.job_status.job is 'The job''s name.';
comment on column pgsched.job_status.schedule is 'The declared cron expression and zone, or interval.';
comment on column pgsched.job_status.enabled is 'False if the code or the environment disables it.';
comment on column pgsched.job_status.running is 'Runs under way.';
comment on column pgsched.job_status.next_run_at is 'The next instant of any of its schedules.';
comment on column pgsched.job_status.last_outcome is 'The outcome of its newest row in the history.';
comment on column pgsched.job_status.last_success_at is 'When a run last succeeded. Outlives retention.';
comment on column pgsched.job_status.overdue is 'Two instants in a row, or alert_after, have passed without a success; or one lane is unfinished after alert_after.';
comment on column pgsched.job_status.failing is 'Lanes (tenants, stored schedules, or the job itself) whose newest decided instant has failed.';
comment on column pgsched.job_status.workers is 'Live workers that declare it.';
comment on column pgsched.job_status.error is 'Why some of its work cannot be planned.';
comment on column pgsched.job_status.paused is 'Whether the job, or its declared schedule, is paused.';
comment on column pgsched.job_status.in_words is 'The declared schedule as a sentence.';
comment on column pgsched.job_status.per_tenant is 'Whether it fans out to the directory.';
comment on column pgsched.job_status.state is 'The first that holds of disabled, error, failing, overdue, missed, paused, no worker and healthy.';
comment on column pgsched.job_status.warning is 'What else a person should know, such as a one-off that did not run.';

create or replace view pgsched.instants as
select job, scheduled_at,
    count(*) filter (where outcome = 'succeeded') as succeeded,
    count(*) filter (where outcome = 'failed') as failed,
    count(*) filter (where outcome in ('skipped', 'missed', 'cancelled')) as skipped,
    count(*) filter (where outcome = 'unfinished') as unfinished
from pgsched.outcomes
group by job, scheduled_at;
comment on view pgsched.instants is 'Each instant''s lanes, counted by their outcome. Filter by job and scheduled_at.';
comment on column pgsched.instants.job is 'The job''s name.';
comment on column pgsched.instants.scheduled_at is 'The instant.';
comment on column pgsched.instants.succeeded is 'Lanes that succeeded.';
comment on column pgsched.instants.failed is 'Lanes that failed, and have not been repaired.';
comment on column pgsched.instants.skipped is 'Lanes that were skipped, missed or cancelled.';
comment on column pgsched.instants.unfinished is 'Lanes that are pending, waiting, running or still being planned.';
