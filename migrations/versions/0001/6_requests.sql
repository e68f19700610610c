-- The client's writes. In a filter, a null key or tenant means all, and the key '' means the
-- schedule declared in code. SQLSTATEs: PS002 unknown job, PS003 bad request, PS004 bad schedule.

create function pgsched._check(p_job text, p_key text, p_tenant text, p_args jsonb) returns void
language plpgsql as $$
begin
    if not exists (select from pgsched._jobs where name = p_job and not forgotten) then
        raise exception 'No worker has declared the job "%". Check the name with: pgsched jobs', p_job
            using errcode = 'PS002';
    elsif octet_length(p_key) > 512 then
        raise exception 'The key is longer than 512 bytes. Use a shorter one.' using errcode = 'PS003';
    elsif octet_length(p_tenant) not between 1 and 512 then
        raise exception 'A tenant id has 1 to 512 bytes. For no tenant, pass null.' using errcode = 'PS003';
    elsif octet_length(p_args::text) > 65536 then
        raise exception 'The arguments are larger than 64 KiB. Store them in a table and pass their id.'
            using errcode = 'PS003';
    end if;
end $$;

create function pgsched._request(
    p_kind text, p_job text, p_key text, p_tenant text, p_args jsonb default null,
    p_since timestamptz default null, p_until timestamptz default null, p_force boolean default false
) returns bigint language plpgsql as $$
declare
    request bigint;
begin
    perform pgsched._check(p_job, p_key, p_tenant, p_args);
    if p_kind in ('backfill', 'rerun') and (p_since < p_until) is not true then
        raise exception 'The period from % to % is empty. Its start must come before its end.',
            p_since, p_until using errcode = 'PS003';
    elsif p_since not between '1970-01-01Z' and '9000-01-01Z' or p_until > '9000-01-01Z' then
        raise exception 'Instants must lie between the years 1970 and 9000.' using errcode = 'PS003';
    elsif p_kind = 'trigger' and p_since > clock_timestamp() + interval '1 minute' then
        raise exception 'A trigger runs now, and its scheduled_at is in the future. To run it then, store a schedule with at=.'
            using errcode = 'PS003';
    end if;
    insert into pgsched._requests (kind, job, key, tenant_id, args, since, until, force)
    values (p_kind, p_job, p_key, p_tenant, p_args, p_since, p_until, coalesce(p_force, false))
    returning id into request;
    perform pg_notify('pgsched', case when p_kind in ('cancel', 'unschedule') then 'stop' else 'plan' end);
    return request;
end $$;

-- Creates or updates schedules: [{key, tenant_id, timing, args, next_due_at, following_at}]. The
-- last two only spare the planner a visit. Returns how many changed.
-- Locks: those schedules, which the planner passes over until the transaction ends.
create function pgsched._put_schedules(p_job text, items jsonb) returns bigint language plpgsql as $$
declare
    changed bigint;
begin
    insert into pgsched._schedules as s (
        job, key, tenant_id, timing, args, paused, checkpoint, next_due_at, following_at, wake_at)
    select j.name, i.key, i.tenant_id, i.timing, i.args, j.paused,
        least(clock_timestamp(), (i.timing ->> 'at')::timestamptz - interval '1 microsecond'),
        case when not j.paused then i.next_due_at end, case when not j.paused then i.following_at end,
        case when not j.paused then coalesce(i.next_due_at, clock_timestamp()) end
    from pgsched._jobs j, jsonb_to_recordset(items) i (
        key text, tenant_id text, timing jsonb, args jsonb,
        next_due_at timestamptz, following_at timestamptz)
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

-- Months have no fixed length: they stay text, for the planner to refuse.
create function pgsched._seconds(length interval) returns jsonb language sql
return case when date_trunc('month', length) = interval '0'
            then to_jsonb(extract(epoch from length)) else to_jsonb(length::text) end;

create function pgsched.schedule(
    job text, key text, tenant_id text default null, args jsonb default null,
    cron text default null, time_zone text default null,
    every interval default null, "offset" interval default null, at timestamptz default null,
    starts_at timestamptz default null, ends_at timestamptz default null,
    exclude date[] default null, dst_gap text default null
) returns boolean language plpgsql set timezone = 'UTC' as $$
begin
    perform pgsched._check(job, key, tenant_id, args);
    if coalesce(key, '') = '' then
        raise exception 'A stored schedule needs a key.' using errcode = 'PS004', column = 'key';
    elsif at not between '1970-01-01Z' and '9000-01-01Z' then
        raise exception 'at must lie between the years 1970 and 9000.' using errcode = 'PS004', column = 'at';
    end if;
    return 0 < pgsched._put_schedules(job, jsonb_build_array(jsonb_build_object(
        'key', key, 'tenant_id', tenant_id, 'args', args, 'next_due_at', at,
        'timing', jsonb_strip_nulls(jsonb_build_object(
            'cron', cron, 'time_zone', nullif(time_zone, 'UTC'),
            'every', pgsched._seconds(every), 'offset', pgsched._seconds("offset"), 'at', at,
            'starts_at', starts_at, 'ends_at', ends_at, 'exclude', exclude,
            'dst_gap', nullif(dst_gap, 'skip'))))));
end $$;

create function pgsched.unschedule(job text, key text default null, tenant_id text default null)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    removed bigint;
begin
    if key is null and tenant_id is null then
        raise exception 'unschedule needs a key or a tenant_id. To stop the whole job, use pause.'
            using errcode = 'PS003';
    elsif key = '' then
        raise exception 'The declared schedule lives in the code. Remove it there, or use pause.'
            using errcode = 'PS003';
    end if;
    perform pgsched._check(job, key, tenant_id, null);
    -- The planner accounts for what was due and not yet planned, and housekeeping deletes the rows.
    with gone as (
        update pgsched._schedules s set removed = s.id, timing = null, paused = true, follows_job = false
        where s.job = job and s.key is not null and s.removed is null and (key is null or s.key = key)
            and (tenant_id is null or s.tenant_id = tenant_id)
        returning s.key, s.tenant_id
    )
    -- By tenant, the keys are named: that tenant's part in other fan-outs is not being removed.
    select count(*) into removed from (
        select case when tenant_id is not null then pgsched._request('unschedule', job, g.key, tenant_id) end
        from gone g offset 0) asked;
    if tenant_id is null and removed > 0 then
        perform pgsched._request('unschedule', job, key, null);
        delete from pgsched._paused_tenants p where p.job = job and p.key = key;
    end if;
    return removed;
end $$;

create function pgsched._set_paused(p_job text, p_key text, p_tenant text, p_paused boolean)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    schedules bigint;
    tenants bigint := 0;
begin
    perform pgsched._check(p_job, p_key, p_tenant, null);
    if p_key is null and p_tenant is null then
        update pgsched._jobs set paused = p_paused, toggled_at = clock_timestamp()
        where name = p_job and paused <> p_paused;
    end if;
    with changed as (
        update pgsched._schedules set paused = p_paused, follows_job = p_key is null and p_tenant is null
        where job = p_job and paused <> p_paused and (p_key is null or coalesce(key, '') = p_key)
            and (p_tenant is null or tenant_id = p_tenant) and removed is null
        returning timing
    )
    select count(timing) into schedules from changed;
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

-- A pause or a resume of a whole job does not wait for open transactions, and so misses the
-- schedules that they are storing. This brings those into line, and returns how many.
-- Locks: those schedules; never waits. Keeps true: what fell due since the resume is still owed.
create function pgsched._align_strays() returns integer language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    stray record;
    aligned integer := 0;
begin
    for stray in
        select s.id, j.paused, greatest(s.checkpoint, j.toggled_at) as since
        from pgsched._jobs j, lateral (
            select id, checkpoint from pgsched._schedules
            where job = j.name and follows_job and paused = (not j.paused)
            limit 2000 for update skip locked) s
        where j.toggled_at is not null
        for share of j skip locked
    loop
        update pgsched._schedules set paused = stray.paused where id = stray.id;
        update pgsched._schedules set checkpoint = stray.since
        where id = stray.id and not paused and earlier is null;
        aligned := aligned + 1;
    end loop;
    perform pg_notify('pgsched', 'plan') where aligned > 0;
    return aligned;
end $$;

create function pgsched.pause(job text, key text default null, tenant_id text default null)
returns bigint language sql return pgsched._set_paused(job, key, tenant_id, true);

create function pgsched.resume(job text, key text default null, tenant_id text default null)
returns bigint language sql return pgsched._set_paused(job, key, tenant_id, false);

create function pgsched.trigger(
    job text, key text default null, tenant_id text default null, args jsonb default null,
    scheduled_at timestamptz default null
) returns bigint language sql
return pgsched._request('trigger', job, coalesce(key, ''), tenant_id, args, scheduled_at);

create function pgsched.cancel(job text, key text default null, tenant_id text default null)
returns bigint language sql return pgsched._request('cancel', job, key, tenant_id);

create function pgsched.backfill(
    job text, start timestamptz, "end" timestamptz, key text default null,
    tenant_id text default null, force boolean default false
) returns bigint language sql
return pgsched._request('backfill', job, key, tenant_id, null, start, "end", force);

create function pgsched.rerun(
    job text, since timestamptz, until timestamptz default null, tenant_id text default null
) returns bigint language sql
return pgsched._request('rerun', job, null, tenant_id, null, since, coalesce(until, clock_timestamp()));
