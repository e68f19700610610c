-- Written by `make schema` from sql/schema/. Make changes there, not here.

create or replace function pgsched._claim(
    p_worker text, p_manifest text, p_slots integer, p_after text, p_now timestamptz
) returns setof pgsched._claimed language plpgsql as $$
declare
    answer record;
begin
    select * into answer from pgsched._claim_v2(p_worker, p_manifest, 1, p_slots, 0, '{}', '{}', p_after, p_now);
    return query
    select id, token, job, schedule_key, tenant_id, scheduled_at, origin, attempt, failures, time_zone,
        args, progress, expired
    from unnest(answer.claimed);
    return next (
        null, null, answer.last_job, null, null, answer.clock, null,
        case when found then 0 else ceil(answer.wait * 1000) end,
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
            select job, run_at, j.concurrency as most, j.needs_version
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
            if due.most is not null then
                if due.most <= (
                    select count(*) from pgsched._occurrences where state = 'running' and job = due.job)
                then
                    limited := true;
                    continue;
                elsif not pg_try_advisory_xact_lock(hashtext('pgsched.concurrency'), hashtext(due.job)) then
                    wake := least(wake, moment + interval '10 ms');
                    continue;
                end if;
                select due.most - count(*) into room
                from pgsched._occurrences where state = 'running' and job = due.job;
                limited := limited or room <= 0;
                continue when room <= 0;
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

        with taken as (
            update pgsched._occurrences o
            set state = 'running', worker = p_worker, started_at = moment,
                token = token + 1, attempt = attempt + 1
            where ctid = any (array(
                select first.ctid from unnest(jobs, rooms) with ordinality c (job, most, place), lateral (
                    select ctid from pgsched._occurrences
                    where state = 'pending' and job = c.job and run_at <= moment
                        and (crashes < 3 or id = last_chance) and needs_version <= p_code_version
                    order by run_at
                    limit least(c.most, greatest(1, p_slots / chosen + (c.place <= p_slots % chosen)::integer))
                    for update skip locked) first))
            returning (
                id, token, job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, attempt,
                failures, time_zone, args::text,
                case when attempt > 1 then (
                    select value::text from pgsched._progress p
                    where occurrence_id = o.id order by p.id desc limit 1) end,
                attempt = 1 and expires_at < moment)::pgsched._claimed_v2 as occurrence
        )
        select array(select occurrence from taken) into claimed;
        if cardinality(claimed) = 0 then  -- another worker has them locked, and may yet roll back
            wake := least(wake, moment + interval '50 ms');
        end if;
    end if;
    clock := coalesce(p_now, clock_timestamp());
    wait := case when wake is not null then least(extract(epoch from wake - moment), 86400) end;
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
        attempt, origin, outcome, worker, correlation_id, trace_id, time_zone, request_id, in_transaction)
    values (
        o.id, o.job, nullif(o.key, ''), nullif(o.tenant, ''), o.scheduled_at, started, finished,
        finished - started, o.attempt, o.origin, 'succeeded', o.worker, p_correlation_id, p_trace_id,
        o.time_zone, o.request_id, true);
    if p_period is not null then
        insert into pgsched._periods values (o.job, o.key, o.tenant, p_period);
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

create or replace function pgsched._guard_job() returns trigger language plpgsql as $$
begin
    new.needs_version := greatest(
        pgsched._timing_needs(new.definition -> 'timing'),
        pgsched._options_need(new.definition -> 'running', '{timeout,retry,isolation,at_startup}'),
        pgsched._options_need(new.definition -> 'policy', array[
            'enabled', 'per_tenant', 'time_zone', 'overlap', 'missed', 'on_crash', 'once_per',
            'single_instance', 'concurrency', 'jitter', 'late_after', 'expires_after', 'alert_after',
            'min_interval', 'retention']));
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

create or replace function pgsched._guard_schedule() returns trigger language plpgsql as $$
declare
    fans_out boolean := coalesce(new.fans_out, new.guarded_fans_out);
    readable jsonb;
begin
    select coalesce(jsonb_agg(span order by place), '[]') into readable
    from jsonb_array_elements(new.earlier) with ordinality earlier (span, place)
    where pgsched._timing_needs((span ->> 'timing')::jsonb) = 1;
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

create or replace view pgsched._job_workers as
select m.job, live.zone_rules, live.application
from (
    select distinct w.manifest, d.zone_rules, d.application
    from pgsched._workers w join pgsched._worker_details d on d.worker = w.id
    where w.seen_at + w.lease > statement_timestamp()) live
join pgsched._manifests m on m.manifest = live.manifest;

create or replace function pgsched._utc_text(moment timestamptz) returns text language sql stable
return to_char(moment at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"');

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

create or replace function pgsched._options_need(options jsonb, known text[]) returns integer
language sql immutable
return case when jsonb_typeof(options) is distinct from 'object' then 1
            when options - known = '{}' then 1 else 2 end;

create or replace view pgsched._recorded_outcomes as
select job, schedule_key, tenant_id, scheduled_at,
    case run_id
        when succeeded then 'succeeded' when failed then 'failed'
        when cancelled then 'cancelled' when missed then 'missed'
        else 'skipped' end as outcome,
    run_id,
    coalesce(succeeded, failed, skipped) is not null as decided
from (
    select *, case
        when failed > coalesce(greatest(succeeded, skipped), 0) then failed
        else coalesce(succeeded, skipped, newest) end as run_id
    from (
        -- The id of the last run of each kind.
        select job, schedule_key, tenant_id, scheduled_at, max(id) as newest,
            max(id) filter (where outcome = 'succeeded') as succeeded,
            max(id) filter (where outcome = 'failed') as failed,
            max(id) filter (where outcome = 'skipped-done') as skipped,
            max(id) filter (where outcome = 'cancelled') as cancelled,
            max(id) filter (where outcome = 'missed') as missed
        from pgsched.runs
        group by job, scheduled_at, tenant_id, schedule_key) last_runs) chosen;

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
    select e.id, (
        select r from pgsched.runs r
        where occurrence_id = coalesce(new_ids[array_position(old_ids, e.id)], e.id) and r.attempt = e.attempt)
    from unnest(given) e
    where (select true from pgsched._occurrences where id = e.id and token = e.token) is null;
end $$;

create or replace function pgsched._two_missed_beats() returns interval language sql immutable
return interval '2.5 s';

create or replace view pgsched._unfinished as
select job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at, state
from pgsched._occurrences
where state = 'pending' or state = 'running' or state = 'waiting';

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

create or replace function pgsched._is_readable(value text) returns boolean language sql stable
return getdatabaseencoding() = 'UTF8' or pgsched._converts_to_utf8(value);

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
        and scheduled_at <= (select from_time + pgsched._clock_tolerance() from pgsched._clock_correction)
    order by scheduled_at desc limit 1) early
where exists (select from pgsched._clock_correction where from_time > statement_timestamp())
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
select distinct job, warning, false
from pgsched._name_clashes c
where warn_from <= statement_timestamp() and 2 = (
    select count(distinct application) from pgsched._job_workers w
    where w.job = c.job and w.application in (c.application, c.other_application));

create or replace function pgsched._timing_needs(timing jsonb) returns integer language sql immutable
return pgsched._options_need(timing, '{cron,every,offset,at,time_zone,starts_at,ends_at,exclude,dst_gap}');

create or replace view pgsched.outcomes as
select job, schedule_key, tenant_id, scheduled_at,
    case when bool_or(run_id is null) then 'unfinished' else min(outcome) end as outcome,
    case when not bool_or(run_id is null) then min(run_id) end as run_id
from (
    select job, schedule_key, tenant_id, scheduled_at, outcome, run_id from pgsched._recorded_outcomes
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

create or replace function pgsched._excerpt(value text, length integer) returns text language sql stable
return case
    when pgsched._is_readable(left(value, length)) then left(value, length)
    -- A character has at most four bytes.
    when pgsched._is_readable(left(value, length - 1)) then left(value, length - 1)
    when pgsched._is_readable(left(value, length - 2)) then left(value, length - 2)
    when pgsched._is_readable(left(value, length - 3)) then left(value, length - 3)
    else left(encode(convert_to(left(value, length), getdatabaseencoding()), 'escape'), length) end;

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
comment on column pgsched.instants.unfinished is 'Lanes that are pending, waiting or running.';
