-- Written by `make schema` from sql/schema/. Make changes there, not here.

create or replace function pgsched._advance_request(p_id bigint, p_lanes bigint) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    update pgsched._requests set counted = counted + p_lanes, retry_at = 'infinity', error = null where id = p_id;
    update pgsched._requests set planned = counted, done_at = clock_timestamp()
    where id = p_id and not exists (select from pgsched._pages where request_id = p_id);
end $$;

create or replace function pgsched._align_strays() returns integer language plpgsql as $$
begin
    return pgsched._follow_pauses(null);
end $$;

create or replace function pgsched._align_with_jobs() returns integer language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    stray record;
    aligned integer := 0;
begin
    for stray in
        select s.id, j.paused, s.checkpoint, j.toggled_at
        from pgsched._jobs j, lateral (
            select id, checkpoint from pgsched._schedules
            where job = j.name and follows_job and paused = (not j.paused)
            limit 2000 for update skip locked) s
        where j.toggled_at is not null
        for share of j skip locked
    loop
        update pgsched._schedules set paused = stray.paused where id = stray.id;
        perform pgsched._resumed_since(stray.id, stray.checkpoint, stray.toggled_at) where not stray.paused;
        aligned := aligned + 1;
    end loop;
    perform pg_notify('pgsched', 'plan') where aligned > 0;
    return aligned;
end $$;

create or replace function pgsched._all_names(p_name text) returns text[]
language plpgsql stable strict parallel safe cost 10
security definer set search_path = pg_catalog, pg_temp as $$
declare
    first_name text := (select job from pgsched._names where name = p_name);
begin
    if first_name is null then
        return array[p_name];
    end if;
    return array(select name from pgsched._names where job = first_name order by name <> job, id);
end $$;

create or replace function pgsched._apply_stops() returns bigint[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_custom_plan
set lock_timeout = '2s' as $$
declare
    step integer;
    asked record;
    earlier bigint[];
    tids tid[];
    waits bigint[];
    reached bigint[];  -- the stop that covers each occurrence of this step
    aborted bigint[];
    written bigint[] := '{}';
begin
    for asked in
        select job, kind, array_agg(distinct id) as ids, jsonb_object_agg(covered, id order by id) as stops,
            count(*) as entries,
            case when bool_and(tenant_id is not null) then array_agg(distinct tenant_id) end as tenants
        from (select * from pgsched._requests where done_at is null and kind in ('cancel', 'unschedule')
              for update skip locked) open, unnest(pgsched._stop_filters(key, tenant_id, work_ids)) covered
        group by job, kind order by job, kind
    loop
        -- A fan-out or a page that is being written must be seen whole, and so must a request.
        continue when not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(asked.job))
            or not pg_try_advisory_xact_lock(hashtext('pgsched.pages'), hashtext(asked.job));
        earlier := array(
            select id from pgsched._requests
            where done_at is null and kind in ('trigger', 'backfill', 'rerun') and job = asked.job
                and retry_at is distinct from 'infinity'
                and id < pgsched._covering_work(asked.stops, key, tenant_id, null, id, null));
        continue when cardinality(earlier) > (select count(*) from (
            select from pgsched._requests
            where id = any (earlier) and done_at is null and retry_at is distinct from 'infinity'
            for update skip locked) locked);
        update pgsched._requests set done_at = clock_timestamp(), error = 'Cancelled before it started.'
        where id = any (earlier);

        -- Each step builds "stops" anew. So a long list gets long steps, and the whole stays linear.
        step := greatest(2000, asked.entries / 5);
        -- The lock waits for a claim that is under way, whose run is then found running below.
        select coalesce(array_agg(o.ctid), '{}'), array_agg(m.stop) into tids, reached
        from (select * from pgsched._matching_v2(asked.job, asked.stops, asked.tenants) limit step) m, lateral (
            select ctid from pgsched._occurrences where id = m.id and state <> 'running'
            for no key update) o;
        written := written || array(select id from pgsched._drop(tids, 'cancelled', pgsched._stop_reason(asked.kind)));
        select coalesce(array_agg(id), '{}'), reached || array_agg(stop) into waits, reached from (
            select id, pgsched._covering_work(asked.stops, key, tenant, scheduled_at, request_id, null) as stop
            from pgsched._waits
            where job = asked.job and run_id is null
                and pgsched._covering_work(asked.stops, key, tenant, scheduled_at, request_id, null) is not null
            limit step for update) covered;
        written := written || array(
            select pgsched._drop_waits(waits, 'cancelled', pgsched._stop_reason(asked.kind)) where waits <> '{}');
        with marked as (
            update pgsched._occurrences set cancelled = true
            where asked.kind = 'cancel' and state = 'running' and job = asked.job and not cancelled
                and pgsched._covering_work(asked.stops, key, tenant, scheduled_at, request_id, id) is not null
            returning pgsched._covering_work(asked.stops, key, tenant, scheduled_at, request_id, id) as stop
        )
        select array(select stop from marked) into aborted;
        perform pg_notify('pgsched', 'stop') where cardinality(aborted) > 0;
        update pgsched._requests r set counted = counted + n
        from (select stop, count(*) as n from unnest(reached || aborted) stop group by 1) each_stop
        where r.id = stop and r.id = any (asked.ids);

        continue when exists (select from pgsched._matching_v2(asked.job, asked.stops, asked.tenants))
            or cardinality(waits) = step;
        -- No repair of an upstream starts a schedule that has been removed.
        delete from pgsched._waits
        where asked.kind = 'unschedule' and job = asked.job
            and pgsched._covering(asked.stops, key, tenant) is not null;
        delete from pgsched._failing
        where asked.kind = 'unschedule' and job = asked.job
            and pgsched._covering(asked.stops, key, tenant) is not null;
        update pgsched._requests set done_at = clock_timestamp(), planned = counted where id = any (asked.ids);
        perform pg_notify('pgsched', 'plan');  -- for what was asked after them, and has waited
    end loop;
    return written;
end $$;

create or replace function pgsched._archive_runs() returns trigger language plpgsql set jit = off as $$
declare
    rows_at_once constant integer := 1000;  -- the largest rows must fit in one array
    archive text := (select name from pgsched._archive_tables where is_current);
    problem text;
    columns text;
    part record;
    kept bigint;
begin
    if archive is null or current_setting('pgsched.discard_runs', true) = 'true'
        or not exists (select from deleted_runs)
    then
        return null;
    end if;
    problem := pgsched._check_archive();
    if problem is not null then
        raise exception '%', problem using errcode = 'PS003';
    end if;
    select string_agg(quote_ident(attname), ', ' order by attnum) into columns
    from pg_attribute where attrelid = 'pgsched.runs'::regclass and attnum > 0 and not attisdropped;
    for part in
        select array_agg(run) as runs, min((run).scheduled_at) as first_at, max((run).scheduled_at) as last_at
        from (select row(d.*)::pgsched.runs as run, (row_number() over () - 1) / rows_at_once as number
              from deleted_runs d) numbered
        group by number
    loop
        begin
            execute format('insert into %s (%2$s) overriding system value select %2$s from unnest($1)',
                archive, columns) using part.runs;
            get diagnostics kept = row_count;
        exception when others then
            raise exception '%', pgsched._archive_warning(archive, format('refused them: %s. %s', sqlerrm,
                case sqlstate when '23514' then format(
                    'It needs a partition for each of them, or a default one. They were scheduled from %s to %s.',
                    (part.first_at at time zone 'UTC')::date, (part.last_at at time zone 'UTC')::date)
                else 'Change the table so that it takes any row of pgsched.runs.' end)) using errcode = 'PS003';
        end;
        if kept <> cardinality(part.runs) then
            raise exception '%', pgsched._archive_warning(archive,
                'did not keep them all. Remove the trigger or rule that drops rows.') using errcode = 'PS003';
        end if;
    end loop;
    return null;
end $$;

create or replace view pgsched._archive_tables as
select format('%I.%I', schema_name, table_name) as name, a.*, (
    select c.oid from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where n.nspname = a.schema_name and c.relname = a.table_name) as relation
from pgsched._archives a;

create or replace function pgsched._archive_warning(archive text, cause text) returns text
language sql stable
return format('Old runs stay in pgsched.runs, because the archive %s %s', archive, cause);

create or replace function pgsched._arguments_of_cancelled(p_run bigint) returns jsonb
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return (
        select coalesce(
            (select coalesce(earlier.args, q.args)
             from pgsched._lane_runs(first_name, r.schedule_key, r.tenant_id, r.scheduled_at) earlier
             left join pgsched._requests q on q.id = earlier.request_id
             where coalesce(earlier.args, q.args) is not null order by earlier.id desc limit 1),
            (select args from (
                select args, tenant_id from pgsched._schedules
                where job = first_name and tenant_id = r.tenant_id and key = r.schedule_key and removed is null
                union all
                select args, tenant_id from pgsched._schedules
                where job = first_name and tenant_id is null and key = r.schedule_key and removed is null) schedules
             order by tenant_id nulls last limit 1))
        from pgsched.runs r, pgsched._first_name(r.job) first_name where r.id = p_run);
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

create or replace function pgsched._audit(
    p_action text, p_job text, p_key text, p_tenant text, p_by text, p_reason text,
    p_details jsonb default '{}', p_request bigint default null
) returns void language plpgsql as $$
declare
    -- Not current_user: inside a user's own security definer function, that is its owner.
    connected text := coalesce(nullif(current_setting('role'), 'none'), session_user);
begin
    insert into pgsched.audit (actor, action, job, schedule_key, tenant_id, reason, details, request_id, database_role)
    select coalesce(pgsched._audit_text(p_by, 'by', 200), connected), p_action,
        pgsched._current_name(p_job), nullif(p_key, ''), p_tenant,
        pgsched._audit_text(p_reason, 'reason', 2000), coalesce(jsonb_object_agg(key, value), '{}'), p_request, connected
    from jsonb_each(coalesce(p_details, '{}') || jsonb_build_object('declared', nullif(p_key = '', false)))
    where value <> 'null';
end $$;

create or replace function pgsched._audit_definition() returns trigger language plpgsql as $$
begin
    perform pgsched._audit('define', new.name, null, null, null, null, jsonb_build_object('changed', (
        select coalesce(jsonb_object_agg(key, jsonb_build_object('from', was.value, 'to', becomes.value)), '{}')
        from jsonb_each(pgsched._options_of(old.definition)) was
        full join jsonb_each(pgsched._options_of(new.definition)) becomes using (key)
        where was.value is distinct from becomes.value)))
    where new.digest <> '';  -- the job is not being forgotten
    return null;
end $$;

create or replace function pgsched._audit_text(p_text text, p_field text, p_most integer) returns text
language plpgsql as $$
declare
    trimmed text := nullif(btrim(p_text, E' \t\r\n'), '');
    characters integer;
begin
    if trimmed is null then
        return null;
    elsif not pgsched._is_readable(trimmed) then
        raise exception '% holds bytes that are not UTF-8. Send it as UTF-8.', p_field using errcode = 'PS003';
    end if;
    characters := length(convert_to(trimmed, 'UTF8'), 'UTF8');  -- a SQL_ASCII database would count bytes
    if characters > p_most then
        raise exception '% has % characters, and the limit is %. Shorten it.', p_field, characters, p_most
            using errcode = 'PS003';
    end if;
    return trimmed;
end $$;

create or replace view pgsched._auto_paused as
select job, key as schedule_key, tenant_id, pause_reason as reason from pgsched._schedules
where pause_reason is not null and paused and removed is null and 'failures' = any (paused_by)
union all
select job, nullif(key, ''), tenant, reason from pgsched._paused_tenants
where reason is not null and resumed_at is null and 'failures' = any (paused_by);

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

create or replace function pgsched._begin_remembering() returns trigger language plpgsql as $$
begin
    new.remembers_since := clock_timestamp();
    return new;
end $$;

create or replace function pgsched._chain(p_job text)
returns table (depth integer, name text, per_tenant boolean, takes_instants boolean, timing jsonb)
language sql stable as $$
    with recursive chain as (
        select 0 as depth, j.name, j.upstream, j.per_tenant, j.takes_instants, j.definition
        from pgsched._jobs j where j.name = p_job and not forgotten
        union all
        select depth + 1, j.* from chain, lateral (
            select j.name, j.upstream, j.per_tenant, j.takes_instants, j.definition
            from pgsched._jobs j where j.name = chain.upstream and not forgotten offset 0) j
    ) cycle name set repeats using path
    select depth, name, per_tenant, takes_instants, nullif(definition -> 'timing', 'null') from chain where not repeats
$$;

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

create or replace function pgsched._check_archive() returns text language plpgsql as $$
declare
    archive record;
    changes text;
    cause text;
begin
    select a.*, c.relkind, c.relpersistence, c.relnamespace into archive
    from pgsched._archive_tables a left join pg_class c on c.oid = a.relation where is_current;
    if not found then
        return null;
    end if;
    select string_agg(change, ', ' order by attnum) into changes from (
        select ours.attnum, case
            when theirs.attname is null then format('add column %I %s', ours.attname, our_type)
            when format_type(theirs.atttypid, theirs.atttypmod) <> our_type
                then format('alter column %1$I type %2$s using %1$I::%2$s', ours.attname, our_type)
            when theirs.attnotnull and not ours.attnotnull
                then format('alter column %I drop not null', ours.attname) end as change
        from pg_attribute ours
        cross join format_type(ours.atttypid, ours.atttypmod) our_type
        left join pg_attribute theirs on theirs.attrelid = archive.relation and theirs.attname = ours.attname
        where ours.attrelid = 'pgsched.runs'::regclass and ours.attnum > 0 and not ours.attisdropped) columns;
    cause := case
        when archive.schema_name = 'pgsched' then
            'is in pgsched''s own schema. Give archive= a table in a schema of yours.'
        when archive.relation is null then format(
            'does not exist. Run: create table %1$s (like pgsched.runs); create index on %1$s (id); '
            'Or correct archive=, or set it to "none" to have old runs deleted.', archive.name)
        when archive.relkind not in ('r', 'p') then
            'is not a table. Give archive= a plain or partitioned table.'
        when archive.relpersistence <> 'p' then format(
            'is unlogged, so a crash would empty it. Run: alter table %s set logged', archive.name)
        when changes is not null then format(
            'does not have the columns of pgsched.runs. Run: alter table %s %s', archive.name, changes)
        when not (has_schema_privilege(archive.relnamespace, 'usage')
                  and has_table_privilege(archive.relation, 'insert')) then format(
            'is closed to the role %1$I. Run: grant usage on schema %2$I to %1$I; '
            'grant select, insert, update, delete on %3$s to %1$I',
            current_user, archive.schema_name, archive.name)
    end;
    if cause is not null then
        return pgsched._archive_warning(archive.name, cause);
    end if;
    update pgsched._archives set was_usable = true where is_current and not was_usable;
    return null;
end $$;

create or replace function pgsched._check_max_schedules(p_job text, items jsonb) returns void
language plpgsql as $$
declare
    most integer := (select (definition #>> '{policy,max_schedules}')::integer from pgsched._jobs where name = p_job);
    too_many record;
begin
    if most is null then
        return;
    end if;
    insert into pgsched._tenant_locks
    select distinct p_job, tenant_id from jsonb_to_recordset(items) i (tenant_id text)
    where tenant_id is not null order by 2
    on conflict (job, tenant) do update set tenant = excluded.tenant;

    -- Storing a one-off that has fired again, unchanged, adds nothing.
    select tenant_id, kept + added as total into too_many
    from (
        select tenant_id, count(*) as added
        from jsonb_to_recordset(items) i (tenant_id text, key text, timing jsonb)
        where tenant_id is not null and (
            select true from pgsched._schedules s
            where s.job = p_job and s.tenant_id = i.tenant_id and s.key = i.key and removed is null
                and (wake_at is not null or paused or error is not null or s.timing = i.timing)) is null
        group by tenant_id) new,
    lateral (
        select count(*) as kept from pgsched._schedules s
        where job = p_job and s.tenant_id = new.tenant_id and removed is null
            and (wake_at is not null or paused or error is not null)) stored
    where kept + added > most limit 1;
    if found then
        raise exception 'Job "%": the tenant "%" would have % stored schedules, and max_schedules is %. Remove one first.',
            p_job, too_many.tenant_id, too_many.total, most using errcode = 'PS003';
    end if;
end $$;

create or replace function pgsched._choose_archive(p_name text) returns text language plpgsql as $$
declare
    parts name[] := parse_ident(nullif(p_name, ''));
    replaced text;
begin
    if cardinality(parts) = 1 then
        parts := coalesce(
            (select nspname from pg_class c join pg_namespace n on n.oid = c.relnamespace
             where c.oid = to_regclass(p_name)), current_schema(), 'public') || parts;
    end if;
    perform pg_advisory_xact_lock(hashtext('pgsched.archive'), 0);
    update pgsched._archives set is_current = false, problem = null
    where is_current and array[schema_name, table_name] is distinct from parts
    returning format('%I.%I', schema_name, table_name) into replaced;
    insert into pgsched._archives (schema_name, table_name, is_current)
    select parts[1], parts[2], true
    where parts is not null and not exists (select from pgsched._archives where is_current)
    on conflict (schema_name, table_name) do update set is_current = true;
    return replaced;
end $$;

create or replace function pgsched._citus_needs_preparing() returns boolean language plpgsql stable as $$
begin
    if to_regclass('pg_catalog.pg_dist_node') is null then
        return false;
    end if;
    return exists (select from pg_catalog.pg_dist_node where groupid <> 0) and not exists (
        select from pg_catalog.pg_dist_partition where logicalrelid = to_regclass('pgsched._two_phases'));
end $$;

create or replace function pgsched._claim(
    p_worker text, p_manifest text, p_slots integer, p_after text, p_now timestamptz
) returns setof pgsched._claimed language plpgsql as $$
declare
    answer record;
    handed_back bigint[] := '{}';
begin
    select * into answer from pgsched._claim_v2(
        p_worker, p_manifest, 1, p_slots, 0, '{}', '{}', p_after, p_now, null, 0, '{}');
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

create or replace function pgsched._claim_tier(
    p_worker text, p_manifest text, p_code_version integer, p_slots integer, p_reserved integer,
    p_running text[], p_passed_over text[], p_stopping text[], p_priority integer, p_now timestamptz,
    p_ahead_job text, p_ahead integer, inout cursors jsonb, out ahead integer, out search_time interval,
    inout last_job text, out claimed pgsched._claimed_v2[], out wake timestamptz, out limited boolean,
    out rated boolean
) language plpgsql as $$
declare
    past_all_names constant text := '~';
    -- Runs that are claimed ahead start before those of a tenant who comes later.
    most_ahead_of_turns constant integer := 50;
    began timestamptz := clock_timestamp();
    p_after text := last_job;
    passed text := p_after;
    halt text;
    cursor pgsched._cursor;
    started timestamptz := p_now;
    any_holds boolean := exists (select from pgsched._pauses where hold);
    any_turns boolean := exists (select from pgsched._occurrences where takes_turns);
    due record;
    allowed record;
    jobs text[] := '{}';  -- first those that share p_slots, then those that get a reserved one
    rooms integer[] := '{}';
    picked text[] := '{}';  -- for a job whose lanes were judged one by one, their tid[] as text
    rates text[] := '{}';
    by_tenant text[] := '{}';  -- the jobs with once_per_scope="tenant"
    chosen integer := 0;
    last_chance bigint;
    tids tid[];
begin
    claimed := '{}';
    ahead := 0;
    limited := false;
    rated := false;

    -- The names are gone through once, from p_after round to p_after, with a halt at each cursor.
    <<walk>> foreach halt in array case when cursors = '{}' then array[past_all_names, p_after] else array(
        select name from (select jsonb_object_keys(cursors) union select past_all_names union select p_after) h (name)
        order by name collate "C" <= p_after, name collate "C") end
    loop
        cursor := pgsched._cursor_of(cursors, halt);
        for due in
            select job, id, j.needs_version, j.rate_name, j.once_per_tenant, turn = 0 and run_at <= p_now as is_first_turn,
                coalesce(j.concurrency, j.tenant_concurrency) is not null or j.rate_name is not null
                    or j.once_per_tenant as has_limits,
                case when run_at <= p_now then run_at else least(run_at, (
                    select run_at from pgsched._occurrences
                    where state = 'pending' and job = first.job and turn > 0 order by turn, run_at limit 1)) end as run_at
            from pgsched._first_pending(passed, halt, cursor) first
            left join lateral (select * from pgsched._jobs where name = job offset 0) j on true
            where job <> all (p_passed_over) and (p_priority is null or coalesce(j.priority, 0) = p_priority)
                and (select true from pgsched._manifests m where manifest = p_manifest and m.job = first.job)
        loop
            if due.is_first_turn and cursors ? due.job then
                cursors := jsonb_set(cursors, array[due.job],
                    (cursors -> due.job) || jsonb_build_object('run_at', due.run_at, 'id', due.id));
            end if;
            if due.run_at > p_now or due.job = any (p_stopping) or due.needs_version > p_code_version then
                wake := least(wake, case when due.run_at > p_now then due.run_at else p_now + interval '100 ms' end);
                continue;
            end if;
            if due.job = p_ahead_job and not (due.has_limits or any_holds) then
                ahead := p_ahead;
            else
                p_ahead := 0;
                ahead := 0;
            end if;
            exit walk when chosen = p_slots + p_reserved and p_ahead = 0;
            continue when chosen >= p_slots and (due.job = any (p_running) or chosen = p_slots + p_reserved);
            rooms[chosen + 1] := p_slots + p_reserved;
            picked[chosen + 1] := null;
            if due.rate_name = any (rates) then  -- the starts of the job before it are not counted yet
                wake := p_now;
                continue;
            elsif due.has_limits or any_holds then
                last_chance := coalesce(last_chance, (
                    select id from pgsched._last_chance(p_worker, array[due.job], p_now)));
                select r.* into allowed from pgsched._jobs j,
                    pgsched._room_for(j, greatest(p_slots, 1), p_now, last_chance, p_code_version,
                        (pgsched._cursor_of(cursors, due.job)).started_at) r
                where j.name = due.job;
                if allowed.oldest_start is not null then
                    started := greatest(started, clock_timestamp());  -- never behind a cursor
                    cursors := jsonb_set(cursors, array[due.job, 'started_at'], to_jsonb(allowed.oldest_start));
                end if;
                wake := least(wake, allowed.wake);
                limited := limited or allowed.limited is true;
                continue when allowed.room = 0;
                rooms[chosen + 1] := coalesce(allowed.room, p_slots + p_reserved);
                picked[chosen + 1] := allowed.tids;
                by_tenant := by_tenant || case when due.once_per_tenant then array[due.job] end;
                rates := rates || array_remove(array[due.rate_name], null);
            end if;
            chosen := chosen + 1;
            jobs[chosen] := due.job;
            exit walk when chosen = p_slots + p_reserved and p_ahead = 0;
        end loop;
        passed := case when halt = past_all_names then '' else halt end;
    end loop;
    search_time := clock_timestamp() - began;
    if any_turns then
        ahead := least(ahead, most_ahead_of_turns);
    end if;
    if chosen = 0 and ahead > 0 then
        chosen := 1;
        jobs := array[p_ahead_job];
        rooms := '{0}';
    elsif chosen = 0 then
        return;
    end if;

    last_job := jobs[chosen];
    last_chance := coalesce(last_chance, (select id from pgsched._last_chance(p_worker, jobs, p_now)));
    tids := array(
        select unnest(case
            when lanes is not null then (lanes::tid[])[:share]
            when any_turns then pgsched._next_in_turn(job, share, p_now, last_chance, p_code_version, start)
            -- What that function would give. A call for each of thousands of jobs doubles a claim's cost.
            else array(
                select ctid from pgsched._occurrences
                where state = 'pending' and job = shares.job and turn = 0 and run_at <= p_now
                    and (run_at, id) >= ((start).run_at, (start).id)
                    and (crashes < 3 or id = last_chance) and needs_version <= p_code_version
                order by run_at, id limit share for update skip locked) end)
        from (
            select job, lanes, pgsched._cursor_of(cursors, job) as start,
                least(most, greatest(1, p_slots / chosen + (place <= p_slots % chosen)::integer)) + ahead as share
            from unnest(jobs, rooms[:chosen], picked[:chosen]) with ordinality c (job, most, lanes, place)) shares);

    with taken as (
        update pgsched._occurrences o
        set state = 'running', worker = p_worker, started_at = started, token = token + 1, attempt = attempt + 1,
            turn = 0, takes_turns = false, parked_from = null,
            shares_period = case when attempt = 0 then job = any (by_tenant) and tenant <> '' else shares_period end,
            needs_version = case when job = any (by_tenant) then greatest(needs_version, 2) else needs_version end
        where ctid = any (tids)
        returning (
            id, token, job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, attempt,
            failures, time_zone, args::text,
            case when attempt > 1 then (
                select value::text from pgsched._progress p
                where occurrence_id = o.id order by p.id desc limit 1) end,
            attempt = 1 and expires_at < p_now, period, shares_period, upstream::text)::pgsched._claimed_v2 as occurrence
    )
    select array(select occurrence from taken) into claimed;
    if ahead > 0 then
        ahead := greatest(cardinality(claimed) - least(rooms[1], greatest(p_slots, 1)), 0);
    end if;

    if cardinality(claimed) = 0 then  -- another worker has them locked, and may yet roll back
        wake := least(wake, p_now + interval '50 ms');
    elsif cardinality(rates) > 0 then
        perform pgsched._count_starts(p_worker, job, array_agg(coalesce(tenant_id, '')), p_now)
        from unnest(claimed) where not coalesce(expired, false) group by job;
        rated := true;
    end if;
end $$;

create or replace function pgsched._claim_v2(
    p_worker text, p_manifest text, p_code_version integer, p_slots integer, p_reserved integer,
    p_running text[], p_held_back text[], p_after text, p_now timestamptz,
    p_ahead_job text, p_ahead integer, p_cursors jsonb,
    out claimed pgsched._claimed_v2[], out last_job text, out clock timestamptz, out wait float8,
    out limited boolean, out rated boolean, out ahead integer, out cursors jsonb, out search_seconds float8
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
    stopping text[];
    priorities integer[];
    priority integer;
    pass record;
    wake timestamptz;
    over integer;
begin
    claimed := '{}';
    last_job := p_after;
    limited := false;
    rated := false;
    ahead := 0;
    cursors := p_cursors;
    search_seconds := 0;
    -- A worker that has been declared dead has no row, and so gets no priority to serve.
    select array(select distinct job from pgsched._requests
                 where done_at is null and kind in ('cancel', 'unschedule')),
        array(select j.priority from pgsched._jobs j where j.priority <> 0 union select 0 order by 1 desc)
    into stopping, priorities from pgsched._workers where id = p_worker;
    if cardinality(priorities) > 1 then
        p_ahead := 0;
    end if;

    foreach priority in array coalesce(priorities, '{}') loop
        -- A job may not use its share, so a priority is served until it takes no more.
        while p_slots + p_reserved + p_ahead > 0 loop
            pass := pgsched._claim_tier(
                p_worker, p_manifest, p_code_version, p_slots, p_reserved, p_running, p_held_back, stopping,
                case when cardinality(priorities) > 1 then priority end, moment,
                p_ahead_job, p_ahead, cursors, p_after);
            ahead := pass.ahead;
            cursors := pass.cursors;
            search_seconds := search_seconds + extract(epoch from pass.search_time);
            claimed := claimed || pass.claimed;
            wake := least(wake, pass.wake);
            limited := limited or pass.limited;
            rated := rated or pass.rated;
            exit when cardinality(pass.claimed) = 0 and cardinality(priorities) > 1;
            last_job := pass.last_job;
            exit when cardinality(priorities) = 1;
            over := cardinality(pass.claimed) - p_slots;
            p_slots := greatest(-over, 0);
            p_reserved := p_reserved - greatest(over, 0);
            p_running := p_running || array(select distinct job from unnest(pass.claimed));
        end loop;
    end loop;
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
            where d.outcome in ('succeeded', 'skipped', 'skipped-done')))
    )
    delete from pgsched._unrun_one_offs where ctid = any (array(
        select one_off.ctid from decided d, lateral (
            select ctid from pgsched._unrun_one_offs u
            where (u.job, u.key) = (d.job, d.key) and u.tenant = any (array[d.tenant, ''])
                and u.scheduled_at <= d.scheduled_at
                -- A run that was asked for one tenant does not make up for a whole fan-out.
                and (u.tenant = d.tenant or (select tenant_id from pgsched._requests where id = d.request_id) is null)
            for update skip locked) one_off
        where d.outcome in ('succeeded', 'skipped', 'failed')));
end $$;

create or replace function pgsched._clock_tolerance() returns interval language sql immutable
return interval '10 s';

create or replace function pgsched._close_completed(
    ids bigint[], tokens integer[], out unwritten bigint[], out promoted integer
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    run_ids bigint[];
    jobs text[];
    keys text[];
    tenants text[];
begin
    with completed as materialized (
        select held.* from unnest(ids, tokens) e (id, token), lateral (
            select o.ctid as tid, o.id, o.token, o.job, o.key, o.tenant, (
                select r.id from pgsched.runs r
                where r.occurrence_id = o.id and r.attempt = o.attempt and pgsched._is_completion_of(r, o)) as run_id
            from pgsched._occurrences o where o.id = e.id and o.token = e.token
            for update skip locked) held
        where run_id is not null
    ), removed as (
        delete from pgsched._occurrences where ctid = any (array(select tid from completed))
    ), forgotten as (
        delete from pgsched._progress where ctid = any (array(
            select p.ctid from completed c, lateral (
                select ctid from pgsched._progress where occurrence_id = c.id for update skip locked) p))
    )
    select case when count(*) = cardinality(ids) then '{}'
                else array(select id from (
                    select * from unnest(ids, tokens) except select id, token from completed) others (id)) end,
        array_agg(run_id), array_agg(job), array_agg(key), array_agg(tenant)
    into unwritten, run_ids, jobs, keys, tenants from completed;

    if run_ids is not null then
        perform pgsched._follow_completions(run_ids);
    end if;
    promoted := case when exists (select from pgsched._occurrences where state = 'waiting')
        then pgsched._promote(jobs, keys, tenants) else 0 end;
end $$;

create or replace function pgsched._commit_in_two_phases() returns trigger language plpgsql as $$
begin
    delete from pgsched._two_phases;
    return null;
end $$;

create or replace function pgsched._complete(
    p_id bigint, p_token integer, p_start float8, p_correlation_id text, p_trace_id text, p_period text
) returns void language plpgsql as $$
begin
    perform pgsched._complete_v2(p_id, p_token, p_start, p_correlation_id, p_trace_id, p_period, null);
end $$;

create or replace function pgsched._complete_v2(
    p_id bigint, p_token integer, p_start float8, p_correlation_id text, p_trace_id text, p_period text,
    p_result jsonb
) returns void language plpgsql as $$
declare
    o pgsched._occurrences := pgsched._hold(p_id, p_token);
    started timestamptz := to_timestamp(p_start);
    finished timestamptz := greatest(clock_timestamp(), started);
    violated text;
    setting text;
begin
    if o.cancelled then
        raise exception 'This run has been cancelled. Roll back the transaction.' using errcode = 'PS001';
    end if;
    setting := set_config('pgsched.completing', 'on', true);  -- the history's triggers pass it over
    insert into pgsched.runs (
        occurrence_id, job, schedule_key, tenant_id, scheduled_at, started_at, finished_at, duration,
        attempt, origin, outcome, worker, correlation_id, trace_id, time_zone, request_id, in_transaction,
        period, for_other_period, result)
    values (
        o.id, o.job, nullif(o.key, ''), nullif(o.tenant, ''), o.scheduled_at, started, finished,
        finished - started, o.attempt, o.origin, 'succeeded', o.worker, p_correlation_id, p_trace_id,
        o.time_zone, o.request_id, true, p_period, o.for_other_period, p_result);
    setting := set_config('pgsched.completing', 'off', true);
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

create or replace function pgsched._confirm_starts(p_worker text, p_now timestamptz) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
begin
    with begun as (
        delete from pgsched._rate_starts where worker = p_worker and worker <> '' returning *
    ), counted as materialized (
        select name, scope, sum(starts) as starts from begun group by name, scope
    ), windows as materialized (
        select name, w.* from (select distinct name from counted) n, lateral (
            select min(per) / 500 as step, max(per) as longest from pgsched._rate_rules r where r.name = n.name) w
    ), too_old as (
        delete from pgsched._rate_starts where ctid = any (array(
            select old.ctid from counted c join windows using (name), lateral (
                select ctid from pgsched._rate_starts
                where name = c.name and scope = c.scope and at < moment - longest and worker = ''
                for update skip locked) old))
    )
    insert into pgsched._rate_starts as old
    select name, scope, date_bin(step, moment, '2000-01-01Z') + step, '', starts
    from counted join windows using (name) where step is not null order by name, scope
    on conflict (name, scope, at, worker) do update set starts = old.starts + excluded.starts;
end $$;

create or replace function pgsched._converts_to_utf8(value text) returns boolean
language plpgsql stable strict as $$
begin
    perform convert_to(value, 'UTF8');
    return true;
exception when character_not_in_repertoire or untranslatable_character then
    return false;
end $$;

create or replace function pgsched._count_failures() returns trigger language plpgsql as $$
begin
    if tg_op = 'UPDATE' then
        new.in_a_row := old.in_a_row + (new.scheduled_at is distinct from old.scheduled_at)::integer;
    end if;
    if new.in_a_row >= (
        select (definition #>> '{policy,pause_after_failures}')::integer from pgsched._jobs where name = new.job)
    then
        new.must_pause := true;
        perform pg_notify('pgsched', 'stop');
    end if;
    return new;
end $$;

create or replace function pgsched._count_starts(p_worker text, p_job text, p_tenants text[], p_now timestamptz)
returns void language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    insert into pgsched._rate_starts as old
    select name, case when per_tenant then 'tenant ' || tenant else '' end, p_now + interval '5 s', p_worker, count(*)
    from (select distinct name, per_tenant from pgsched._rate_rules where job = p_job) rules, unnest(p_tenants) tenant
    group by 1, 2
    on conflict (name, scope, at, worker) do update set starts = old.starts + excluded.starts;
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

create or replace function pgsched._work_id(key text, tenant text, scheduled_at timestamptz, request bigint)
returns bigint language sql stable
return hashtextextended(jsonb_build_array(key, tenant, extract(epoch from scheduled_at), request)::text, 0);

create or replace function pgsched._current_name(p_name text) returns text
language plpgsql stable strict parallel safe
security definer set search_path = pg_catalog, pg_temp as $$
begin
    return coalesce((
        select j.current_name from pgsched._names n join pgsched._jobs j on j.name = n.job
        where n.name = p_name), p_name);
end $$;

create or replace function pgsched._cursor_of(p_cursors jsonb, p_job text) returns pgsched._cursor
language sql stable
return row(
    coalesce((p_cursors -> p_job ->> 'run_at')::timestamptz, '-infinity'),
    coalesce((p_cursors -> p_job ->> 'id')::bigint, 0),
    coalesce((p_cursors -> p_job ->> 'started_at')::timestamptz, '-infinity'))::pgsched._cursor;

create or replace function pgsched._deciding_runs(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns pgsched.runs[] language plpgsql stable parallel safe cost 1 as $$
begin
    return array(
        select r from (
            select max(id) as newest,
                max(id) filter (where outcome = 'succeeded') as succeeded,
                max(id) filter (where outcome = 'failed') as failed,
                max(id) filter (where outcome in ('skipped', 'skipped-done')) as skipped
            from pgsched._lane_runs(p_job, p_key, p_tenant, p_at) where period is not null group by period) last_runs
        join pgsched.runs r on r.id = case
            when failed > coalesce(greatest(succeeded, skipped), 0) then failed
            else coalesce(succeeded, skipped, newest) end
        order by r.outcome <> 'failed', r.outcome = 'succeeded', r.outcome in ('skipped', 'skipped-done'), r.id);
end $$;

create or replace function pgsched._delete_logs() returns trigger language plpgsql
set enable_seqscan = off set jit = off as $$
begin
    if (select min(occurrence_id) from pgsched._run_logs) is not null then
        delete from pgsched._run_logs where ctid = any (array(
            select kept.ctid from deleted_runs r, lateral (
                select ctid from pgsched._run_logs
                where (occurrence_id, attempt) = (r.occurrence_id, r.attempt) offset 0) kept));
    end if;
    return null;
end $$;

create or replace function pgsched._depends_on_tenants(timing jsonb) returns boolean language sql immutable
return coalesce('tenant' in (timing ->> 'time_zone', timing ->> 'calendar'), false);

create or replace function pgsched._discard_runs(discard boolean) returns text language sql
return set_config('pgsched.discard_runs', discard::text, true);

create or replace function pgsched._done_periods(
    p_jobs text[], p_keys text[], p_tenants text[], p_periods text[], p_shared boolean[], p_distinct_jobs text[]
) returns table (place bigint, is_done boolean, times_reopened integer) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
begin
    return query
    select place, bool_or(not is_open) as is_done,
        coalesce(sum(times_reopened) filter (where l.shares_period or p.key = l.key), 0)::integer as times_reopened
    from (
        select job, coalesce(key, '') as key, coalesce(tenant, '') as tenant, period, shares_period, place,
            shares_period or (tenant is not null and job = any (array(
                select name from pgsched._jobs where name = any (p_distinct_jobs) and once_per_tenant))) as any_key
        from unnest(p_jobs, p_keys, p_tenants, p_periods, p_shared)
            with ordinality given (job, key, tenant, period, shares_period, place)
        offset 0) l,
    lateral (
        select key, is_open, times_reopened from pgsched._periods
        where not l.any_key and (job, tenant, period, key) = (l.job, l.tenant, l.period, l.key)
        union all
        select key, is_open, times_reopened from pgsched._periods
        where l.any_key and (job, tenant, period) = (l.job, l.tenant, l.period)
        offset 0) p
    group by place;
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

create or replace function pgsched._drop_waits(p_ids bigint[], p_outcome text, p_reason text)
returns setof bigint language sql set enable_seqscan = off set jit = off as $$
    with gone as (delete from pgsched._waits where id = any (p_ids) returning *)
    insert into pgsched.runs (
        job, schedule_key, tenant_id, scheduled_at, origin, outcome, error, missed_from, missed_count,
        time_zone, request_id, period, for_other_period)
    select job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, p_outcome, p_reason,
        case when p_outcome = 'missed' then scheduled_at end, case when p_outcome = 'missed' then 1 end,
        time_zone, request_id, period, for_other_period
    from gone
    returning id
$$;

create or replace function pgsched._early_outcome(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns text language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    names text[] := pgsched._all_names(p_job);
begin
    return (
        select case bool_or(outcome = 'succeeded') when true then 'succeeded' when false then 'started' end
        from (
            select * from pgsched._keyed_runs(p_job, nullif(p_key, ''), nullif(p_tenant, ''), p_at, p_at)
            union all
            select * from pgsched.runs
            where p_key = '' and job = any (names) and scheduled_at = p_at and tenant_id = p_tenant
                and schedule_key is null
            union all
            select * from pgsched.runs
            where p_key = '' and p_tenant = '' and job = any (names) and scheduled_at = p_at and tenant_id is null
                and schedule_key is null) lane
        where started_at is not null);
end $$;

create or replace function pgsched._end_erasure(p_request bigint, p_outcome text, p_error text) returns void
language sql as $$
    delete from pgsched._erasures where request_id = p_request;
    update pgsched._requests set done_at = clock_timestamp(), planned = counted, error = p_error where id = p_request;
    update pgsched.audit set details = details || jsonb_build_object('outcome', p_outcome)
    where job is null and request_id = p_request;
$$;

create or replace function pgsched._end_pauses(p_now timestamptz) returns integer language plpgsql
set enable_seqscan = off set jit = off set lock_timeout = '100ms' as $$
declare
    pause record;
    resumed bigint;
    lifted integer := 0;
begin
    for pause in select * from pgsched._pauses where until <= p_now order by until limit 50 for update skip locked loop
        begin
            -- The pause's last moment is just before its end, so that an instant at the end is owed.
            resumed := pgsched._resume(
                pause.job, pause.key, pause.tenant_id, pause.made_with, pause.until - interval '1 microsecond');
            perform pgsched._audit('resume', pause.job, pause.key, pause.tenant_id, 'pgsched',
                format('The pause was until %s.', pgsched._utc_text(pause.until)),
                jsonb_build_object('count', resumed, 'automatic', true));
            lifted := lifted + 1;
        exception when lock_not_available then
            null;
        end;
    end loop;
    return lifted;
end $$;

create or replace function pgsched._erase_from_alerts(p_tenant text) returns void language plpgsql as $$
begin
    perform from pgsched._alert_turns where chore = 'watch' for update;
    update pgsched._alerts set detail = null, command = 'pgsched why ' || job, tenants = '{}'
    where p_tenant = any (tenants) or strpos(detail, '"' || p_tenant || '"') > 0;
end $$;

create or replace function pgsched._erase_from_lists(p_tenant text) returns void language plpgsql as $$
begin
    -- The row stays even if it is then empty: it still wakes a follower that waits for every tenant.
    update pgsched._upstream_endings set tenants = array_remove(tenants, p_tenant) where p_tenant = any (tenants);
    delete from pgsched._questions
    where question -> 'ids' ? p_tenant or question #>> '{asked,tenant_id}' = p_tenant;
    perform pgsched._erase_from_alerts(p_tenant);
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

create or replace function pgsched._first_name(p_name text) returns text
language plpgsql stable strict parallel safe as $$
begin
    return coalesce((select job from pgsched._names where name = p_name), p_name);
end $$;

create or replace function pgsched._first_pending(p_after text, p_last text, p_cursor pgsched._cursor)
returns table (job text, turn integer, run_at timestamptz, id bigint) language sql stable as $$
    with recursive walk as (
        (select job, turn, run_at, id from pgsched._occurrences
         where state = 'pending' and job > p_after and job < p_last order by job, turn, run_at, id limit 1)
        union all
        select following.* from walk, lateral (
            select job, turn, run_at, id from pgsched._occurrences
            where state = 'pending' and job > walk.job and job < p_last
            order by job, turn, run_at, id limit 1) following
    )
    select * from walk
    union all
    (select job, turn, run_at, id from pgsched._occurrences
     where state = 'pending' and job = p_last and (turn, run_at, id) >= (0, p_cursor.run_at, p_cursor.id)
     order by turn, run_at, id limit 1)
$$;

create or replace function pgsched._first_visit(timing jsonb, next_due_at timestamptz, moment timestamptz)
returns timestamptz language sql immutable
return case when timing ? 'calendar' or next_due_at is null then moment else next_due_at end;

create or replace function pgsched._follow_completions(run_ids bigint[]) returns void language plpgsql as $$
declare
    any_problem boolean;
    any_remembered boolean;
    any_renamed boolean;
begin
    with completed as materialized (
        select r.* from unnest(run_ids) given (id), lateral (
            select id, job, schedule_key, tenant_id, scheduled_at, finished_at, origin, result
            from pgsched.runs where id = given.id offset 0) r
    ), by_job as materialized (
        select job, max(finished_at) as last_at, pgsched._is_followed(job) as is_followed,
            (select remembers_since is not null from pgsched._jobs where name = job) as remembers
        from completed group by job
    ), marked as (
        insert into pgsched._marks select job, last_at, 'succeeded', last_at, last_at from by_job
    ), remembered as (
        insert into pgsched._remembered (job, key, tenant, run_id, scheduled_at, result)
        select job, coalesce(schedule_key, ''), coalesce(tenant_id, ''), id, scheduled_at, result
        from completed where job = any (array(select job from by_job where remembers))
    ), noted as (
        insert into pgsched._upstream_endings
        select job, scheduled_at, array_agg(coalesce(tenant_id, '')), origin <> 'manual'
        from completed where schedule_key is null and job = any (array(select job from by_job where is_followed))
        group by 1, 2, 4
    )
    select bool_or(remembers), bool_or(coalesce(
        (select true from pgsched._failing f where f.job = j.job limit 1),
        (select true from pgsched._unrun_one_offs u where u.job = j.job limit 1))),
        bool_or((select true from pgsched._names where name = j.job))
    into any_remembered, any_problem, any_renamed from by_job j;

    if any_problem then
        perform pgsched._clear_problems(run_ids);
    end if;
    if any_remembered then
        perform pgsched._keep_newest_success(run_ids);
    end if;
    if any_renamed then
        perform pgsched._name_runs(run_ids);
    end if;
end $$;

create or replace function pgsched._follow_definitions() returns trigger language plpgsql as $$
begin
    perform pgsched._pass_timings_on();
    return null;
end $$;

create or replace function pgsched._follow_pauses(p_now timestamptz) returns integer language plpgsql as $$
begin
    return pgsched._end_pauses(coalesce(p_now, clock_timestamp())) + pgsched._align_with_jobs()
        + pgsched._unpark() + pgsched._pause_failing_lanes();
end $$;

create or replace function pgsched._follow_runs() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    all_succeeded boolean;
    any_problem boolean;
    remembering text[];
    renamed text[];
    ids bigint[];
begin
    with by_job as (
        select job, max(finished_at) as last_at,
            (array_agg(outcome order by id desc))[1] as last_outcome,
            max(finished_at) filter (where outcome = 'succeeded') as success_at,
            max(finished_at) filter (where outcome in ('succeeded', 'skipped', 'skipped-done')) as satisfied_at,
            bool_and(outcome = 'succeeded') as succeeded
        from written group by job
    ), marked as (
        insert into pgsched._marks
        select job, last_at, last_outcome, success_at, satisfied_at from by_job
    )
    select bool_and(succeeded), bool_or(coalesce(
        (select true from pgsched._failing f where f.job = j.job limit 1),
        (select true from pgsched._unrun_one_offs u where u.job = j.job limit 1))),
        array_agg(job) filter (where (select remembers_since is not null from pgsched._jobs where name = j.job)),
        array_agg(job) filter (where (select true from pgsched._names where name = j.job))
    into all_succeeded, any_problem, remembering, renamed from by_job j;

    if remembering is not null then
        insert into pgsched._remembered (job, key, tenant, run_id, scheduled_at, result)
        select job, coalesce(schedule_key, ''), coalesce(tenant_id, ''), id, scheduled_at, result
        from written where outcome = 'succeeded' and job = any (remembering);
        ids := array(select id from written where outcome = 'succeeded' and job = any (remembering));
        perform pgsched._keep_newest_success(ids) where cardinality(ids) > 0;
    end if;

    if not all_succeeded then
        -- A failure is final when it will not be tried again, or when its next attempt is called off.
        ids := array(
            select id from written w where case
                when outcome = 'failed' then not will_retry
                when outcome in ('cancelled', 'missed') then (
                    select true from pgsched.runs
                    where occurrence_id = w.occurrence_id and will_retry and outcome = 'failed' limit 1)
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
            where outcome in ('succeeded', 'skipped', 'skipped-done', 'failed') and not will_retry);
        perform pgsched._clear_problems(ids) where cardinality(ids) > 0;
    end if;
    if renamed is not null then
        perform pgsched._name_runs(array(select id from written where job = any (renamed)));
    end if;
    return null;
end $$;

create or replace function pgsched._follows_a_skip(p_job text, p_tenant text, p_at timestamptz) returns boolean
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    wait pgsched._waits;
begin
    select * into wait from (
        select * from pgsched._waits
        where job = p_job and scheduled_at = p_at and tenant = p_tenant and key = '' offset 0) lane
    where upstream_tenant = p_tenant and run_id is not null limit 1;
    if not found then
        return false;
    end if;
    return case (
        select (select r.outcome from pgsched.runs r where r.id = decided.run_id)
        from pgsched._recorded_outcome(wait.upstream, null, p_tenant, wait.upstream_at) decided)
        when 'skipped' then true
        when 'skipped-upstream' then pgsched._follows_a_skip(wait.upstream, p_tenant, wait.upstream_at)
        else false end;
end $$;

create or replace function pgsched._forget_worker() returns trigger language plpgsql as $$
declare
    remembered_for constant interval := '7 days';
    rules text;
begin
    delete from pgsched._former_workers where ctid = any (array(
        select ctid from pgsched._former_workers where seen_at < statement_timestamp() - remembered_for
        for update skip locked));
    insert into pgsched._former_workers
    values (old.id, old.host, old.pid, old.version, old.started_at, old.seen_at,
        old.seen_at + old.lease <= clock_timestamp())
    on conflict do nothing;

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
returns boolean language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
        select from pgsched.runs
        where job = any (pgsched._all_names(p_job)) and scheduled_at = p_at and tenant_id is not null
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
        -- A worker of schema 1 ignores keep_logs, which does no harm.
        pgsched._options_need(new.definition -> 'running', '{timeout,retry,isolation,at_startup,keep_logs}'),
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

create or replace function pgsched._guard_name() returns trigger language plpgsql as $$
begin
    perform pg_advisory_xact_lock_shared(hashtext('pgsched.definitions'), 0);
    if pgsched._first_name(new.name) <> new.name then
        raise exception 'The job "%" was first named "%", and this pgsched is too old to know that they are one job. Upgrade it, or declare the job as "%".',
            new.name, pgsched._first_name(new.name), pgsched._first_name(new.name) using errcode = 'PS003';
    end if;
    return new;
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

create or replace function pgsched._has_late_lanes(p_job text, p_alert_after interval) returns boolean
language plpgsql stable cost 10 security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    return exists (select from pgsched._late_lanes(p_job, p_alert_after));
end $$;

create or replace function pgsched._has_newer_decision(p_job text, p_key text, p_tenant text, p_at timestamptz)
returns boolean language plpgsql stable as $$
declare
    names text[] := pgsched._all_names(p_job);
    instant timestamptz := p_at;
begin
    loop
        if p_key is null then
            select min((
                select min(scheduled_at) from pgsched.runs where job = each_name and scheduled_at > instant))
            into instant from unnest(names) each_name;
        elsif p_tenant is null then
            select min((
                select scheduled_at from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id is null and scheduled_at > instant
                order by tenant_id, scheduled_at limit 1))
            into instant from unnest(names) each_name;
        else
            select min((
                select min(scheduled_at) from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id = p_tenant and scheduled_at > instant))
            into instant from unnest(names) each_name;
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

create or replace function pgsched._hold(p_id bigint, p_token integer) returns pgsched._occurrences
language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    held pgsched._occurrences;
begin
    select * into held from pgsched._occurrences where id = p_id and token = p_token for key share;
    if not found then
        raise exception 'This run has ended or passed to another worker. Roll back the transaction.'
            using errcode = 'PS001';
    end if;
    return held;
end $$;

create or replace function pgsched._holds(p_job text, p_key text, p_tenant text)
returns table (id bigint, until timestamptz) language sql stable as $$
    select id, until from pgsched._pauses
    where hold and job = p_job and coalesce(tenant_id, '') = any (array['', p_tenant]) and (key is null or key = p_key)
$$;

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

create or replace function pgsched._is_followed(p_job text) returns boolean language plpgsql stable as $$
begin
    return coalesce(
        (select true from pgsched._jobs where upstream = p_job and not forgotten limit 1),
        (select true from pgsched._waits where upstream = p_job limit 1), false);
end $$;

create or replace function pgsched._is_pattern(job text) returns boolean language sql immutable
return job ~ '[*?]';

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
    case when upstream is not null then (
        select case
            when u.name is null then format('It follows "%s", and there is no such job. Declare it, or remove after=.', j.upstream)
            when u.upstream is null and u.definition ->> 'timing' is null
            then format('It follows "%s", which declares no schedule. Give it one, or remove after=.', j.upstream) end
        from (select) one left join pgsched._jobs u on u.name = j.upstream and not u.forgotten) end,
    (select format('It cannot tell how "%s" has done: %s', w.upstream, error) from pgsched._waits w
     where job = j.name and error is not null limit 1),
    case when coalesce(
        nullif(needs_version > 1, false),
        (select true from pgsched._pages where job = j.name order by job limit 1),
        (select true from pgsched._waits where job = j.name and run_id is null order by job limit 1),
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

create or replace function pgsched._jobs_named(p_job text, p_key text, p_tenant text) returns text[]
language plpgsql as $$
declare
    jobs text[] := array[pgsched._first_name(p_job)];
begin
    if pgsched._is_pattern(p_job) then
        jobs := array(
            select name from pgsched._jobs
            where not forgotten and translate(p_job, '%_' || chr(92), '') = p_job
                and exists (
                    select from unnest(pgsched._all_names(name)) each_name
                    where each_name like translate(lower(trim(p_job)), '*?', '%_'))
            order by name);
        if cardinality(jobs) = 0 then
            raise exception 'The pattern "%" matches no job. See their names with: pgsched jobs', p_job
                using errcode = 'PS002';
        end if;
    end if;
    perform pgsched._check(jobs[1], p_key, p_tenant, null);
    return jobs;
end $$;

create or replace function pgsched._judge_erasure(
    p_request bigint, p_listed boolean, p_directory jsonb, p_manifest text, p_longer_ids text[]
) returns boolean language plpgsql as $$
declare
    erasure pgsched._erasures;
    lister text;
begin
    select * into erasure from pgsched._erasures where request_id = p_request for update skip locked;
    if not found then
        return false;
    end if;
    lister := case
        when p_listed then coalesce(p_directory ->> 'table', 'the application''s tenants()')
        when exists (select from pgsched.tenants where id = erasure.tenant collate "default" and enabled is not false)
        then 'pgsched.tenants' end;
    if lister is null then
        update pgsched._erasures
        set checked_directories = array_remove(checked_directories, p_directory) || p_directory,
            checked_jobs = array(
                select unnest(checked_jobs)
                union select job from pgsched._manifests where manifest = p_manifest and p_directory = 'null'),
            longer_ids = array(select unnest(longer_ids) union select unnest(p_longer_ids))
        where request_id = p_request;
    elsif erasure.step is null then
        perform pgsched._end_erasure(p_request, 'refused', format(
            'Nothing was erased, because %s still lists the tenant. Remove it there, then erase it again.', lister));
    else
        perform pgsched._end_erasure(p_request, 'stopped', format(
            'The erasure stopped part of the way, because %s lists the tenant again. '
            'To finish, remove it there and erase it again.', lister));
    end if;
    return true;
end $$;

create or replace function pgsched._keep_newest_success(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    delete from pgsched._remembered where ctid = any (array(
        select older.ctid from unnest(run_ids) given (id),
        lateral (
            select job, coalesce(schedule_key, '') as key, coalesce(tenant_id, '') as tenant
            from pgsched.runs where id = given.id offset 0) lane,
        lateral (
            select ctid from pgsched._remembered m
            where (m.job, m.key, m.tenant) = (lane.job, lane.key, lane.tenant) and m.run_id <> (
                select run_id from pgsched._remembered n
                where (n.job, n.key, n.tenant) = (lane.job, lane.key, lane.tenant)
                order by pgsched._instant_order(n.scheduled_at) desc, n.run_id desc limit 1)
            for update skip locked) older));
end $$;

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

create or replace function pgsched._last_chance(p_worker text, p_jobs text[], p_now timestamptz)
returns table (id bigint) language sql stable as $$
    select case when bool_or(worker = p_worker) then null else min(id) filter (
        where worker is null and run_at <= p_now and job = any (p_jobs)) end
    from pgsched._occurrences where crashes >= 3
$$;

create or replace function pgsched._last_success(
    p_job text, p_key text, p_tenant text, p_at timestamptz, out scheduled_at timestamptz, out result jsonb
) language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
    unknown_before timestamptz := p_at;
    recorded pgsched.runs;
begin
    select m.scheduled_at, m.result into scheduled_at, result from pgsched._remembered m
    where (m.job, m.key, m.tenant) = (p_job, coalesce(p_key, ''), coalesce(p_tenant, ''))
    order by pgsched._instant_order(m.scheduled_at) desc, m.run_id desc limit 1;
    if scheduled_at >= p_at then
        scheduled_at := null;
        result := null;
    else
        unknown_before := least(p_at, (select remembers_since from pgsched._jobs where name = p_job));
    end if;
    recorded := pgsched._success_between(p_job, p_key, p_tenant, coalesce(scheduled_at, '-infinity'), unknown_before);
    if recorded.id is not null then
        scheduled_at := recorded.scheduled_at;
        result := recorded.result;
    end if;
end $$;

create or replace function pgsched._stuck_deferrals(p_job text) returns table (key text, tenant text)
language plpgsql stable rows 10 set enable_seqscan = off set jit = off as $$
declare
    a_day_ago timestamptz := statement_timestamp() - interval '1 day';
    oldest timestamptz := (
        select min(scheduled_at) from pgsched._occurrences where job = p_job and deferred_attempt is not null);
begin
    return query
    select o.key::text, o.tenant::text from pgsched._occurrences o
    where o.job = p_job and deferred_attempt is not null and id in (
        select blocked_by from pgsched.runs
        where job = any (pgsched._all_names(p_job)) and scheduled_at > oldest and outcome = 'skipped-overlap'
            and origin in ('schedule', 'catch-up'))
    union
    select o.key, o.tenant from pgsched._occurrences o
    where o.job = p_job and deferred_attempt is not null and (
        (select true from pgsched._occurrences w
         where (w.job, w.key, w.tenant) = (o.job, o.key, o.tenant) and state = 'waiting' and origin = 'schedule'
             and w.scheduled_at > o.scheduled_at limit 1)
        or (deferred_attempt > 1 and scheduled_at <= a_day_ago and coalesce(
            (select finished_at <= a_day_ago from pgsched.runs where occurrence_id = o.id and attempt = 1), true)));
end $$;

create or replace view pgsched._rate_rules as
select j.name as job, j.rate_name as name, (sharer.definition #>> '{policy,rate_starts}')::integer as starts,
    make_interval(secs => (sharer.definition #>> '{policy,rate_seconds}')::float8) as per,
    sharer.definition #> '{policy,rate_per_tenant}' is not null as per_tenant, sharer.name as sharer
from pgsched._jobs j, lateral (
    select name, definition from pgsched._jobs s
    where rate_name = j.rate_name and (name = j.name or (
        select true from pgsched._workers w
        where (select true from pgsched._manifests where manifest = w.manifest and job = s.name) limit 1))
    offset 0) sharer;

create or replace function pgsched._lock_pages(
    p_job text, p_lanes integer,
    out ids bigint[], out request_id bigint, out is_repair boolean, out force boolean,
    out expires boolean, out backfilling boolean, out rewound boolean, out stops jsonb, out follows boolean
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
    follows := exists (select from pgsched._jobs where name = p_job and upstream is not null);
    backfilling := not is_repair and exists (
        select from pgsched._occurrences where origin = 'backfill' and state <> 'waiting' and job = p_job);
    rewound := taken.request_id is null and exists (
        select from pgsched._pages p where id = any (ids) and scheduled_at <= case key
            when '' then (select rewound_from from pgsched._schedules
                          where job = p_job and tenant_id is null and key is null)
            else (select max(rewound_from) from pgsched._schedules
                  where job = p_job and tenant_id is null and key = p.key) end);
    select r.force, r.created_at into force, asked_at from pgsched._requests r where id = taken.request_id;
    select jsonb_object_agg(covered, id order by id) into stops
    from pgsched._requests, unnest(pgsched._stop_filters(key, tenant_id, work_ids)) covered
    where job = p_job and kind in ('cancel', 'unschedule') and done_at > coalesce(asked_at, taken.created_at)
        and id > coalesce(taken.request_id, 0);
end $$;

create or replace function pgsched._lock_rate(p_name text) returns boolean language sql
return pg_try_advisory_xact_lock(hashtext('pgsched.rate'), hashtext(p_name));

create or replace function pgsched._lock_waits(p_job text, p_upstream text, p_now timestamptz)
returns table (
    now timestamptz, policy text, takes_instants boolean, is_disabled boolean, backfilling boolean,
    upstream_policy text, upstream_timing text, upstream_in_rounds boolean, planned_until timestamptz, chain text[],
    upstream_name text
) language plpgsql set enable_seqscan = off set jit = off as $$
declare
    moment timestamptz := coalesce(p_now, clock_timestamp());
begin
    if not pg_try_advisory_xact_lock(hashtext('pgsched.waits'), hashtext(p_upstream))
        or not pg_try_advisory_xact_lock_shared(hashtext('pgsched.lanes'), hashtext(p_job))
        or not pg_try_advisory_xact_lock_shared(hashtext('pgsched.pages'), hashtext(p_job))
    then
        return;
    end if;
    return query
    select moment, f.policy, f.takes_instants, not f.enabled,
        exists (select from pgsched._occurrences where origin = 'backfill' and state <> 'waiting' and job = p_job),
        u.policy, s.timing::text, rounds.taken,
        case when s.id is null or s.paused or not u.enabled then moment
             -- A round can close after its last instant, so the checkpoint proves nothing about it.
             when rounds.taken and s.wake_at <= moment then null
             when s.error is not null or s.earlier is not null then s.checkpoint
             else greatest(s.checkpoint, least(moment, s.wake_at - interval '1 microsecond')) end,
        array(select name from pgsched._chain(p_upstream)), coalesce(u.current_name, p_upstream) collate "default"
    from pgsched._jobs f
    left join pgsched._jobs u on u.name = p_upstream
    left join pgsched._schedules s on s.job = p_upstream and s.tenant_id is null and s.key is null
    cross join lateral (
        select pgsched._depends_on_tenants(s.timing) and pgsched._runs_once_a_round(p_upstream) as taken offset 0) rounds
    where f.name = p_job and not exists (
        select from pgsched._requests where job = p_job and done_at is null and kind in ('cancel', 'unschedule'));
end $$;

create or replace function pgsched._longest_round() returns interval language sql immutable
return interval '27 hours';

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
            ('_pauses', array['paused_at'], 'true'),
            ('_rate_starts', array['at'], 'true'),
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

create or replace function pgsched._name_runs(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    update pgsched.runs r set job = named.name
    from unnest(run_ids) given (id), lateral (
        select ctid as tid, job, case
            when worker is null then (select current_name from pgsched._jobs where name = w.job)
            else (select name from pgsched._worker_names n where (n.worker, n.job) = (w.worker, w.job)) end as name
        from pgsched.runs w where id = given.id offset 0) named
    where r.ctid = named.tid and named.name <> named.job;
end $$;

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

create or replace function pgsched._next_in_turn(
    p_job text, p_most integer, p_now timestamptz, p_last_chance bigint, p_code_version integer,
    p_cursor pgsched._cursor
) returns tid[] language plpgsql as $$
declare
    backlog_after constant interval := '10 s';
    later tid[];
    taken tid[];
begin
    later := array(
        select ctid from pgsched._occurrences
        where state = 'pending' and job = p_job and turn > 0 and run_at <= p_now and needs_version <= p_code_version
        order by turn, run_at limit p_most for update skip locked);
    taken := array(
        select ctid from pgsched._occurrences
        where state = 'pending' and job = p_job and turn = 0 and run_at <= p_now
            and (run_at, id) >= (p_cursor.run_at, p_cursor.id)
            and (crashes < 3 or id = p_last_chance) and needs_version <= p_code_version
        order by run_at, id limit p_most for update skip locked);
    if cardinality(later) > 0 and cardinality(taken) = p_most and (
        select run_at < p_now - backlog_after from pgsched._occurrences where ctid = taken[p_most])
    then
        return (later[:(p_most + (random() < 0.5)::integer) / 2] || taken)[:p_most];
    end if;
    return (taken || later)[:p_most];
end $$;

create or replace function pgsched._next_turn(p_job text, p_tenant text) returns integer language plpgsql as $$
declare
    last_turn integer;
begin
    select turn into last_turn from pgsched._occurrences
    where takes_turns and job = p_job and tenant = p_tenant order by turn desc limit 1;
    if last_turn > 0 then
        return last_turn + 1;
    elsif last_turn = 0 then
        return coalesce((select turn from pgsched._occurrences
                         where state = 'pending' and job = p_job and turn > 0 order by turn limit 1), 1);
    end if;
    return 0;
end $$;

create or replace function pgsched._next_within_limits(
    p_job text, p_most integer, p_now timestamptz, p_last_chance bigint, p_code_version integer,
    p_tenant_concurrency integer, p_has_rate boolean,
    out tids tid[], out unfinished boolean, out limited boolean
) language plpgsql as $$
declare
    most_moved constant integer := 500;
    moved integer := 0;
    running jsonb := '{}';  -- by tenant, with those taken here
    taken jsonb := '{}';  -- by tenant
    candidate record;
    rate record;
    locked tid;
    is_full boolean;
    park_until timestamptz;
begin
    tids := '{}';
    limited := false;
    if p_tenant_concurrency is not null then
        select coalesce(jsonb_object_agg(tenant, runs), '{}') into running from (
            select tenant, count(*) as runs from pgsched._occurrences
            where state = 'running' and job = p_job group by tenant) each_tenant;
    end if;

    -- The rows are fetched as they are needed, so the later branches are seldom read.
    for candidate in
        with recursive tenants (tenant) as (
            select min(tenant) from pgsched._occurrences where takes_turns and job = p_job
            union all
            select (select min(tenant) from pgsched._occurrences
                    where takes_turns and job = p_job and tenant > tenants.tenant)
            from tenants where tenant is not null
        )
        (select id, token, key, tenant, turn from pgsched._occurrences
         where state = 'pending' and job = p_job and turn = 0 and run_at <= p_now order by run_at)
        union all
        (select id, token, key, tenant, turn from pgsched._occurrences
         where state = 'pending' and job = p_job and turn > 0 and run_at <= p_now order by turn, run_at
         limit case when p_tenant_concurrency is not null then p_most + 100 end)
        union all
        -- Full tenants may own all of those. This finds the others, however far back they are.
        select own.* from tenants, lateral (
            select id, token, key, tenant, turn from pgsched._occurrences
            where takes_turns and job = p_job and tenant = tenants.tenant and turn > 0 and run_at <= p_now
            order by turn limit p_tenant_concurrency) own
        where p_tenant_concurrency is not null
    loop
        exit when cardinality(tids) = p_most or moved = most_moved;
        is_full := candidate.tenant <> ''
            and coalesce((running -> candidate.tenant)::integer, 0) >= p_tenant_concurrency;
        limited := limited or is_full is true;
        continue when is_full and candidate.turn > 0;

        select ctid into locked from pgsched._occurrences
        where id = candidate.id and token = candidate.token and state || '' = 'pending' and run_at + interval '0' <= p_now
            and (crashes < 3 or id = p_last_chance) and needs_version <= p_code_version
        for update skip locked;
        continue when locked is null or locked = any (tids);

        park_until := null;
        if exists (select from pgsched._holds(p_job, candidate.key, candidate.tenant)) then
            park_until := pgsched._parked_for_good();
        elsif p_has_rate and is_full is not true then
            select * into rate from pgsched._rate_room(p_job, candidate.tenant, p_now);
            if rate.room <= coalesce((taken -> candidate.tenant)::integer, 0) then
                park_until := greatest(coalesce(rate.frees_at, p_now + rate.spacing), (
                    select run_at + rate.spacing from pgsched._occurrences
                    where takes_turns and job = p_job and tenant = candidate.tenant and turn = 0
                    order by run_at desc limit 1));
            end if;
        end if;

        if park_until is not null then
            update pgsched._occurrences
            set parked_from = coalesce(parked_from, run_at), run_at = park_until, turn = 0,
                takes_turns = park_until < pgsched._parked_for_good()
            where ctid = locked;
            moved := moved + 1;
        elsif is_full then
            update pgsched._occurrences
            set turn = greatest(pgsched._next_turn(job, tenant), 1), takes_turns = true where ctid = locked;
            moved := moved + 1;
        else
            tids := tids || locked;
            taken := taken || jsonb_build_object(candidate.tenant, coalesce((taken -> candidate.tenant)::integer, 0) + 1);
            running := running || jsonb_build_object(candidate.tenant, coalesce((running -> candidate.tenant)::integer, 0) + 1);
        end if;
    end loop;
    unfinished := moved > 0;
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

create or replace function pgsched._note_endings() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    if exists (select from pgsched._jobs where upstream is not null)
        or (select min(upstream) from pgsched._waits) is not null
    then
        insert into pgsched._upstream_endings
        select * from (
            select job, scheduled_at, array_agg(coalesce(tenant_id, '')),
                origin <> 'manual' and outcome in ('succeeded', 'skipped-done', 'skipped')
            from written where schedule_key is null and not will_retry
            group by 1, 2, 4 offset 0) ended
        where pgsched._is_followed(ended.job);
    end if;
    return null;
end $$;

create or replace function pgsched._note_pause(
    p_job text, p_key text, p_tenant text, p_kind text, p_count bigint, p_at timestamptz
) returns bigint language plpgsql as $$
begin
    insert into pgsched._changes (job, key, tenant_id, kind, at)
    select p_job, p_key, p_tenant, p_kind, coalesce(p_at, clock_timestamp()) where p_count > 0;
    perform pg_notify('pgsched', 'plan');
    return p_count;
end $$;

create or replace function pgsched._note_unrun(run_ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    instants_kept constant integer := 3;
begin
    with unrun as materialized (
        select r.* from unnest(run_ids) given (id), lateral (
            select id, job, schedule_key, tenant_id, scheduled_at, outcome, occurrence_id
            from pgsched.runs where id = given.id offset 0) r
    ), one_offs as (
        insert into pgsched._unrun_one_offs
        select distinct on (1, 2, 3) u.job, coalesce(u.schedule_key, ''), coalesce(u.tenant_id, ''),
            u.scheduled_at, u.id, s.id, clock_timestamp() + pgsched._reported_for()
        from unrun u, pgsched._schedule_of(u.job, u.schedule_key, u.tenant_id) s
        where case when u.scheduled_at between s.earliest and s.latest then not exists (
            select from pgsched._recorded_outcome(u.job, u.schedule_key, u.tenant_id, u.scheduled_at)
            where outcome in ('succeeded', 'failed')) end
        order by 1, 2, 3
        on conflict (job, key, tenant) do update set scheduled_at = excluded.scheduled_at, run_id = excluded.run_id,
            schedule_id = excluded.schedule_id, reported_until = excluded.reported_until
    ), gaps as (
        insert into pgsched._recent_gaps
        select id, clock_timestamp() + pgsched._reported_for() from unrun
        where outcome = 'missed' and (occurrence_id is null or tenant_id is null)
        on conflict do nothing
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

create or replace function pgsched._options_of(definition jsonb) returns jsonb language sql immutable
return jsonb_strip_nulls(
    coalesce(nullif(definition -> 'policy', 'null'), '{}') || coalesce(nullif(definition -> 'running', 'null'), '{}')
    || (coalesce(nullif(definition -> 'timing', 'null'), '{}') - '{cron,every,at}'::text[])
    || jsonb_build_object('schedule', definition -> 'schedule', 'tenants', definition -> 'directory',
        'name', definition -> 'name', 'args_schema', left(md5(definition ->> 'args_schema'), 8)));

create or replace function pgsched._parked_for_good() returns timestamptz language sql immutable
return timestamptz '9000-01-01 00:00Z';

create or replace function pgsched._pass_timings_on() returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
    follower record;
begin
    for follower in
        select s.*, taken.timing from pgsched._jobs j
        left join lateral (
            select timing from pgsched._chain(j.name) where not takes_instants order by depth limit 1) taken on true,
        lateral (
            select id, checkpoint, created_at from pgsched._schedules
            where job = j.name and tenant_id is null and key is null and timing is distinct from taken.timing
            for update skip locked) s
        where j.upstream is not null and j.takes_instants
    loop
        update pgsched._schedules set timing = follower.timing, next_due_at = null, following_at = null
        where id = follower.id;
        -- A follower that is declared together with its upstream starts at the same moment.
        update pgsched._schedules set checkpoint = follower.checkpoint, earlier = null
        where id = follower.id and follower.created_at >= statement_timestamp();
        perform pg_notify('pgsched', 'plan');
    end loop;
end $$;

create or replace function pgsched._pause_failing_lanes() returns integer language plpgsql
set enable_seqscan = off set jit = off set lock_timeout = '100ms' as $$
declare
    lane record;
    paused integer := 0;
begin
    for lane in
        select f.*, nullif(tenant, '') as tenant_id,
            (select per_tenant from pgsched._jobs where name = f.job) as per_tenant,
            format('Paused after %s failure%s in a row. The last: %s', in_a_row, case when in_a_row > 1 then 's' end,
                (select pgsched._excerpt(error, 300) from pgsched.runs where id = f.run_id)) as reason
        from pgsched._failing f where must_pause limit 50 for update skip locked
    loop
        begin
            -- A row of a fan-out that has no tenant must not pause all the others.
            if lane.tenant_id is not null or not lane.per_tenant then
                perform pgsched._note_pause(lane.job, lane.key, lane.tenant_id, 'paused',
                    pgsched._pause_lanes(lane.job, lane.key, lane.tenant_id, 'failures', lane.reason, true), null);
                perform pgsched._audit('pause', lane.job, lane.key, lane.tenant_id, 'pgsched', lane.reason,
                    '{"automatic": true}');
            end if;
            update pgsched._failing set must_pause = false, in_a_row = 0
            where (job, key, tenant) = (lane.job, lane.key, lane.tenant);
            paused := paused + 1;
        exception when lock_not_available then
            null;
        end;
    end loop;
    return paused;
end $$;

create or replace function pgsched._pause_filter(job text, key text, tenant text) returns text
language sql stable
return jsonb_build_array(lower(trim(job)), key, tenant)::text;

create or replace function pgsched._pause_job(p_job text, p_made_with text) returns bigint
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    step constant integer := 5000;
    left_for_later bigint := 0;
    first bigint[];
    schedules bigint;
begin
    update pgsched._jobs
    set paused = true, paused_by = pgsched._with_pause(paused_by, paused, p_made_with),
        toggled_at = case when paused then toggled_at else clock_timestamp() end
    where name = p_job;
    if not exists (select from pgsched._workers w join pgsched._manifests m using (manifest)
                   where m.job = p_job and m.code_version = 1) then
        select count(timing) into left_for_later from (
            select timing from pgsched._schedules
            where job = p_job and follows_job and not paused and key is not null offset step) later;
    end if;
    if left_for_later > 0 then
        first := array(
            (select id from pgsched._schedules
             where job = p_job and follows_job and not paused and key is not null limit step)
            union all
            select id from pgsched._schedules where job = p_job and not paused and (not follows_job or key is null));
    end if;
    with changed as (
        update pgsched._schedules set paused = true, follows_job = true, paused_by = null, pause_reason = null
        where job = p_job and not paused and removed is null and (first is null or id = any (first))
        returning timing
    )
    select count(timing) + left_for_later into schedules from changed;
    return schedules;
end $$;

create or replace function pgsched._pause_lanes(
    p_job text, p_key text, p_tenant text, p_made_with text, p_reason text, p_exactly boolean
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    schedules bigint;
    tenants bigint := 0;
begin
    with selected as materialized (
        select id, paused, timing from pgsched._schedules
        where job = p_job and (p_key is null or coalesce(key, '') = p_key) and removed is null
            and (tenant_id = p_tenant or (p_tenant is null and (tenant_id is null or not p_exactly)))
        for no key update
    ), changed as (
        update pgsched._schedules
        set paused = true, follows_job = false,
            pause_reason = coalesce(p_reason, case when paused then pause_reason end),
            paused_by = pgsched._with_pause(paused_by, paused and not follows_job, p_made_with)
        where id = any (array(select id from selected))
    )
    select count(timing) filter (where not paused) into schedules from selected;

    if p_tenant is not null and (select per_tenant from pgsched._jobs where name = p_job) then
        update pgsched._paused_tenants
        set paused_by = pgsched._with_pause(paused_by, true, p_made_with), reason = coalesce(p_reason, reason)
        where job = p_job and tenant = p_tenant and resumed_at is null and (p_key is null or key = p_key);
        insert into pgsched._paused_tenants (job, key, tenant, paused_at, paused_by, reason)
        select job, coalesce(key, ''), p_tenant, clock_timestamp(), array[p_made_with], p_reason
        from pgsched._schedules s
        where job = p_job and tenant_id is null and timing is not null
            and (p_key is null or coalesce(key, '') = p_key)
            and not exists (
                select from pgsched._paused_tenants p
                where (p.job, p.key, p.tenant) = (s.job, coalesce(s.key, ''), p_tenant) and resumed_at is null);
        get diagnostics tenants = row_count;
    end if;
    return schedules + tenants;
end $$;

create or replace view pgsched._pauses_in_force as
select job, kind, key, tenant, own, automatic, hold, name,
    hashtextextended(jsonb_build_array(kind, key, tenant, name, hold, state)::text, 0) as id
from (
    select j.name as job, 'job' as kind, null as key, null as tenant, false as own, false as automatic,
        p.hold is true as hold, pause as name,
        jsonb_build_array(extract(epoch from toggled_at), extract(epoch from until)) as state
    from pgsched._jobs j cross join unnest(coalesce(paused_by, '{unnamed}')) pause
    left join pgsched._pauses p on p.job = j.name and p.made_with = pause
    where j.paused
    union all
    select job, 'schedule', coalesce(key, ''), coalesce(tenant_id, ''), not follows_job, pause_reason is not null,
        false, id::text, to_jsonb(paused_by)
    from pgsched._schedules where paused and removed is null and (timing is not null or not follows_job)
    union all
    select job, 'tenant', key, tenant, true, reason is not null, false, extract(epoch from paused_at)::text,
        to_jsonb(paused_by)
    from pgsched._paused_tenants where resumed_at is null
    union all
    select job, 'condition', key, tenant_id, true, false, hold, id::text, to_jsonb(extract(epoch from until))
    from pgsched._pauses where key is not null or tenant_id is not null) pauses;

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

create or replace function pgsched._prepare_for_citus() returns void language plpgsql as $$
declare
    propagation text := current_setting('citus.enable_ddl_propagation', true);
begin
    if not pgsched._citus_needs_preparing() then
        return;
    end if;
    if not exists (select from pg_catalog.pg_dist_node where groupid = 0) then
        raise exception 'Citus does not know its coordinator''s address. Run: select citus_set_coordinator_host(''HOST'', PORT); Then migrate again.'
            using errcode = 'PS003';
    end if;
    create or replace trigger _commit_in_two_phases after insert on pgsched.runs
        for each row when (new.in_transaction) execute function pgsched._commit_in_two_phases();
    create or replace trigger _commit_in_two_phases after insert on pgsched._progress
        for each row execute function pgsched._commit_in_two_phases();
    drop table if exists pgsched._two_phases;  -- a restored dump has it as a plain table
    create table pgsched._two_phases (unused boolean);
    grant delete on pgsched._two_phases to public;
    perform set_config('citus.enable_ddl_propagation', 'on', true);
    perform pg_catalog.citus_add_local_table_to_metadata('pgsched._two_phases');
    perform set_config('citus.enable_ddl_propagation', propagation, true);
end $$;

create or replace function pgsched._promote(jobs text[], keys text[], tenants text[]) returns integer
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan set lock_timeout = '200ms' as $$
declare
    promoted integer;
begin
    update pgsched._occurrences
    set state = 'pending', token = token + 1, takes_turns = pgsched._takes_turns(key, tenant, exclusive),
        turn = case when pgsched._takes_turns(key, tenant, exclusive) then pgsched._next_turn(job, tenant) else 0 end,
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

create or replace function pgsched._put_schedules(p_job text, items jsonb) returns bigint language plpgsql as $$
declare
    changed bigint;
begin
    p_job := pgsched._first_name(p_job);
    perform pgsched._check_max_schedules(p_job, items);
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

create or replace function pgsched._ran_on_time_after(p_names text[], p_key text, p_tenant text, p_at timestamptz)
returns boolean language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    return exists (
        select from (
            select r.* from unnest(p_names) each_name, lateral (
                select origin, outcome, scheduled_at from pgsched.runs
                where job = each_name and schedule_key is null and scheduled_at > p_at
                order by scheduled_at offset 0) r
            where p_key is null
            union all
            select origin, outcome, scheduled_at
            from pgsched._keyed_runs(p_names[1], p_key, p_tenant, p_at, 'infinity') where p_key is not null
            union all
            -- The lanes of a keyed fan-out.
            select r.* from unnest(p_names) each_name, lateral (
                select origin, outcome, scheduled_at from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id is not null and scheduled_at > p_at
                order by tenant_id, scheduled_at offset 0) r
            where p_tenant is null) later
        where scheduled_at > p_at and origin = 'schedule' and outcome <> 'missed');
end $$;

create or replace function pgsched._ran_under_later_name(p_job text, p_since timestamptz, p_until timestamptz)
returns boolean language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
        select from pgsched._names n
        where n.job = p_job and n.name <> p_job and (
            select true from pgsched.runs
            where job = n.name and scheduled_at >= p_since and scheduled_at < p_until limit 1))
        or exists (select from pgsched._worker_names n join pgsched._workers w on w.id = n.worker where n.job = p_job);
end $$;

create or replace function pgsched._rate_changed() returns trigger language plpgsql as $$
begin
    insert into pgsched._unparking (job) select name from pgsched._jobs where rate_name = old.rate_name
    union select old.name;
    return null;
end $$;

create or replace function pgsched._read_directory(statement text, wanted text[], most bigint)
returns table (id text, zone text, calendar text)
language plpgsql stable set enable_seqscan = on set enable_bitmapscan = on set jit = off as $$
begin
    return query execute statement using wanted, most;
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

create or replace view pgsched._runs_by_job as
select job, job as current_name, id, schedule_key, tenant_id, scheduled_at, outcome, will_retry, period,
    for_other_period
from pgsched.runs where job not in (select name from pgsched._names)
union all
select n.job, j.current_name, r.id, schedule_key, tenant_id, scheduled_at, outcome, will_retry, period,
    for_other_period
from pgsched._names n join pgsched._jobs j on j.name = n.job join pgsched.runs r on r.job = n.name;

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

create or replace function pgsched._reopen(job text, period text, key text, tenant_id text)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    is_shared boolean := (select once_per_tenant from pgsched._jobs where name = job);
    live bigint;
    reopened bigint;
begin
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
    update pgsched._periods p set is_open = true, reopened_at = clock_timestamp(), times_reopened = p.times_reopened + 1
    from pgsched._matching_periods(job, period, key, tenant_id) m
    where (p.job, p.tenant, p.period, p.key) = (m.job, m.tenant, m.period, m.key) and not p.is_open;
    get diagnostics reopened = row_count;
    return reopened;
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

create or replace function pgsched._reported_for() returns interval language sql immutable as $$
    select interval '1 day'
$$;

create or replace view pgsched._reported_one_offs as
select job, key, tenant, scheduled_at, run_id from pgsched._unrun_one_offs u
where reported_until > statement_timestamp()
    and (select removed is null and timing is not null from pgsched._schedules where id = u.schedule_id)
    and (select true from pgsched._dismissed where run_id = u.run_id) is null;

create or replace function pgsched._request(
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
    if p_kind in ('backfill', 'rerun') and pgsched._ran_under_later_name(p_job, p_since, p_until) then
        update pgsched._requests set needs_version = 2 where id = request;
    end if;
    perform pg_notify('pgsched', case when p_kind in ('cancel', 'unschedule') then 'stop' else 'plan' end);
    return request;
end $$;

create or replace function pgsched._request_listed(
    p_kind text, p_job text, p_key text, p_tenant text, p_ids bigint[], p_by text, p_reason text
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan set jit = off as $$
declare
    first_at timestamptz;
    end_at timestamptz;
    request bigint;
begin
    if p_kind = 'rerun' then
        select min(scheduled_at), max(scheduled_at) + interval '1 microsecond',
            case when count(schedule_key) = count(*) and min(schedule_key) = max(schedule_key) then min(schedule_key) end,
            case when count(tenant_id) = count(*) and min(tenant_id) = max(tenant_id) then min(tenant_id) end
        into first_at, end_at, p_key, p_tenant
        from pgsched.runs where id = any (p_ids);
        if first_at is null then
            raise exception 'Those runs are past their retention, so nothing was run again.' using errcode = 'PS003';
        end if;
    end if;
    request := pgsched._request(p_kind, p_job, p_key, p_tenant, null, first_at, end_at);
    if p_kind = 'rerun' then
        -- A worker of schema 1 would run every failure of the period.
        update pgsched._requests set run_ids = p_ids, needs_version = 2 where id = request;
    else
        update pgsched._requests set work_ids = p_ids where id = request;
    end if;
    perform pgsched._audit(p_kind, p_job, p_key, p_tenant, p_by, p_reason,
        jsonb_build_object('count', case when p_kind = 'rerun' then cardinality(p_ids) end, 'since', first_at, 'until', end_at), request);
    return request;
end $$;

create or replace function pgsched._resume(
    p_job text, p_key text, p_tenant text, p_made_with text, p_since timestamptz
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    whole_job boolean := p_key is null and p_tenant is null;
    job_is_paused boolean;
    resumed bigint[];
    settled timestamptz[];
    schedules bigint;
    tenants bigint;
begin
    with lifted as (
        delete from pgsched._pauses
        where job = p_job and coalesce(made_with = p_made_with, true)
            and (p_key is null or key = p_key) and (p_tenant is null or tenant_id = p_tenant)
        returning hold
    )
    insert into pgsched._unparking (job) select p_job from lifted where hold limit 1;
    if found then
        perform pg_notify('pgsched', 'stop'), pg_notify('pgsched', 'work');
    end if;

    if whole_job then
        update pgsched._jobs set paused_by = array_remove(paused_by, p_made_with)
        where name = p_job and p_made_with = any (paused_by);
        update pgsched._jobs
        set paused = false, paused_by = null, toggled_at = coalesce(p_since, clock_timestamp())
        where name = p_job and paused and (p_made_with is null or paused_by = '{}');
    end if;
    select paused into job_is_paused from pgsched._jobs where name = p_job;

    -- A schedule whose last own pause is lifted follows its job again.
    if p_made_with is not null and not whole_job then
        update pgsched._schedules
        set paused_by = nullif(array_remove(paused_by, p_made_with), '{}'), follows_job = paused_by = array[p_made_with]
        where job = p_job and (p_key is null or coalesce(key, '') = p_key) and (p_tenant is null or tenant_id = p_tenant)
            and p_made_with = any (paused_by) and removed is null;
    end if;
    with changed as (
        update pgsched._schedules
        set paused = false, follows_job = whole_job or p_made_with is not null, paused_by = null, pause_reason = null
        where job = p_job and paused and (p_key is null or coalesce(key, '') = p_key)
            and (p_tenant is null or tenant_id = p_tenant) and removed is null
            and (p_made_with is null or (follows_job and not job_is_paused))
        returning id, timing
    )
    -- This statement still sees each row as it was before the change.
    select array_agg(id) filter (where p_since is not null),
        array_agg((select checkpoint from pgsched._schedules s where s.id = changed.id)) filter (where p_since is not null),
        count(timing)
    into resumed, settled, schedules from changed;
    perform pgsched._resumed_since(id, checkpoint, p_since) from unnest(resumed, settled) r (id, checkpoint);

    with changed as (
        update pgsched._paused_tenants
        set paused_by = array_remove(paused_by, p_made_with), resumed_at = case
            when p_made_with is null or paused_by = array[p_made_with] then coalesce(p_since, clock_timestamp()) end
        where job = p_job and resumed_at is null and (p_key is null or key = p_key)
            and (p_tenant is null or tenant = p_tenant) and (p_made_with is null or p_made_with = any (paused_by))
        returning resumed_at
    )
    select count(resumed_at) into tenants from changed;
    return pgsched._note_pause(p_job, p_key, p_tenant, 'resumed', schedules + tenants, p_since);
end $$;

create or replace function pgsched._resume_listed(p_job text, p_ids bigint[]) returns bigint language plpgsql
set plan_cache_mode = force_custom_plan set jit = off as $$
declare
    job_pauses text[];
    pause text;
    schedules bigint[];
    conditions bigint[];
    tenants jsonb;
    job_is_paused boolean;
    resumed bigint := 0;
begin
    perform from pgsched._jobs where name = p_job for no key update;
    select array_agg(name) filter (where kind = 'job'),
        array_agg(name) filter (where kind = 'schedule')::bigint[],
        array_agg(name) filter (where kind = 'condition')::bigint[],
        jsonb_object_agg(pgsched._filter(key, tenant), true) filter (where kind = 'tenant')
    into job_pauses, schedules, conditions, tenants
    from pgsched._pauses_in_force where job = p_job and id = any (p_ids);

    foreach pause in array coalesce(job_pauses, '{}') loop
        update pgsched._jobs set paused_by = '{unnamed}' where name = p_job and paused and paused_by is null;
        resumed := resumed + pgsched._resume(p_job, null, null, pause, null);
    end loop;
    select paused into job_is_paused from pgsched._jobs where name = p_job;

    with lifted as (
        delete from pgsched._pauses where id = any (conditions) returning hold
    )
    insert into pgsched._unparking (job) select p_job from lifted where hold limit 1;
    if found then
        perform pg_notify('pgsched', 'stop'), pg_notify('pgsched', 'work');
    end if;

    with changed as (
        update pgsched._schedules
        set paused = false, follows_job = not job_is_paused, paused_by = null, pause_reason = null
        where id = any (schedules) and paused returning key, tenant_id, timing
    ), noted as (
        insert into pgsched._changes (job, key, tenant_id, kind)
        select p_job, coalesce(key, ''), case when key is not null then coalesce(tenant_id, '') end, 'resumed' from changed
    ), returned as (
        update pgsched._paused_tenants set resumed_at = clock_timestamp()
        where job = p_job and resumed_at is null and tenants ? pgsched._filter(key, tenant) returning tenant
    )
    select resumed + (select count(timing) from changed) + (select count(*) from returned) into resumed;
    perform pg_notify('pgsched', 'plan');
    return resumed;
end $$;

create or replace function pgsched._resumed_since(p_id bigint, p_settled timestamptz, p_since timestamptz)
returns void language sql as $$
    update pgsched._schedules
    set checkpoint = case when earlier is null then least(checkpoint, greatest(p_settled, p_since)) else checkpoint end,
        -- The last entry is the pause, if the planner has not yet dealt with what came before it.
        earlier = jsonb_set(earlier, '{-1,until}', to_jsonb(least(
            (earlier -> -1 ->> 'until')::timestamptz,
            greatest(p_settled, p_since, (earlier -> -2 ->> 'until')::timestamptz))))
    where id = p_id
$$;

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
    perform pgsched._discard_runs(true);  -- the gaps never happened, so they are not archived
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
            where l.key is null and job = any (pgsched._all_names(l.job)) and outcome = 'missed'
                and scheduled_at >= since and schedule_key is null) r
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
    perform pgsched._discard_runs(false);
    perform pg_notify('pgsched', 'plan');
end $$;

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

create or replace function pgsched._runs_once_a_round(p_job text) returns boolean language plpgsql stable as $$
begin
    return exists (
        select from (
            select per_tenant, bool_and(takes_instants) over (order by depth) as passes_instants_on
            from pgsched._chain(p_job)) chain
        where passes_instants_on and not per_tenant);
end $$;

create or replace function pgsched._save_progress(p_id bigint, p_token integer, p_value jsonb) returns void
language plpgsql set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
begin
    perform pgsched._hold(p_id, p_token);
    delete from pgsched._progress where ctid = any (array(
        select ctid from pgsched._progress where occurrence_id = p_id for update skip locked));
    insert into pgsched._progress (occurrence_id, value) values (p_id, p_value);
end $$;

create or replace function pgsched._schedule_was_removed(run pgsched.runs) returns boolean
language plpgsql stable as $$
begin
    if exists (select from pgsched._schedule_of(run.job, run.schedule_key, run.tenant_id)) then
        return false;
    elsif run.origin = 'rerun' then
        -- Judge by the run that it repeats.
        select * into run from pgsched.runs r
        where r.job = any (pgsched._all_names(run.job)) and r.schedule_key = run.schedule_key
            and r.scheduled_at = run.scheduled_at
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

    -- Only the locked row can say whether a handler's answer stands.
    if exists (select from unnest(held) where outcome in ('skipped', 'deferred')) then
        held := array(
            select jsonb_populate_record(e, coalesce((
                select case
                    when cancelled then jsonb_build_object('outcome', 'cancelled', 'error', 'Cancelled on request.')
                    when clock_timestamp() + make_interval(secs => e.retry_in) >= expires_at then jsonb_build_object(
                        'outcome', 'missed', 'retry_in', null,
                        'error', concat_ws(' ', 'It was deferred past expires_after.', e.error)) end
                from pgsched._occurrences
                where id = e.id and token = e.token and e.outcome in ('skipped', 'deferred')), '{}'))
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
        from decided d where r.ctid = d.committed and d.result is not null and r.result is null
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
            deferred_attempt = case when d.outcome = 'deferred' then o.attempt else o.deferred_attempt end,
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
    perform pgsched._follow_completions(committed_runs) where committed_runs is not null;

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

create or replace function pgsched._stop_filters(key text, tenant text, work_ids bigint[]) returns text[]
language sql stable
return case when work_ids is null then array[pgsched._filter(key, tenant)] else work_ids::text[] || '{listed}' end;

create or replace function pgsched._stop_reason(kind text) returns text language sql immutable
return case kind when 'cancel' then 'Cancelled on request.' else 'Its schedule was removed.' end;

create or replace function pgsched._stop_tenant(p_tenant text, out erased bigint, out anything_left boolean)
language plpgsql as $$
declare
    step constant integer := 2000;
    page record;
    deleted bigint;
begin
    erased := 0;
    for page in
        select id, request_id, listed and array_remove(tenants, p_tenant) = '{}' as is_emptied
        from pgsched._pages where p_tenant = any (tenants) limit step for update skip locked
    loop
        if page.is_emptied then
            delete from pgsched._pages where id = page.id;
            perform pgsched._advance_request(page.request_id, 0);
        else
            update pgsched._pages set tenants = array_remove(tenants, p_tenant) where id = page.id;
        end if;
        erased := erased + 1;
    end loop;

    with requests as (
        delete from pgsched._requests where ctid = any (array(
            select ctid from pgsched._requests
            where done_at is null and kind in ('trigger', 'backfill', 'rerun') and tenant_id = p_tenant
            limit step for update skip locked))
        returning 1
    ), waits as (
        delete from pgsched._waits where ctid = any (array(
            select ctid from pgsched._waits where p_tenant in (tenant, upstream_tenant)
            limit step for update skip locked))
        returning 1
    )
    select (select count(*) from requests) + (select count(*) from waits) into deleted;
    erased := erased + deleted;

    insert into pgsched._requests (kind, job, tenant_id)
    select 'cancel', job, p_tenant from (
        select job from pgsched._occurrences where tenant = p_tenant and not cancelled
        except select job from pgsched._requests
        where done_at is null and kind = 'cancel' and tenant_id = p_tenant and key is null) busy;
    perform pg_notify('pgsched', 'stop') where found;

    -- In one snapshot, because work moves from each of these tables to the next.
    anything_left := exists (
            select from pgsched._requests
            where done_at is null and kind in ('trigger', 'backfill', 'rerun') and tenant_id = p_tenant)
        or exists (select from pgsched._pages where p_tenant = any (tenants))
        or exists (select from pgsched._waits where p_tenant in (tenant, upstream_tenant))
        or exists (select from pgsched._occurrences where tenant = p_tenant);
end $$;

create or replace function pgsched._store_logs(p_logs jsonb) returns void language plpgsql
set enable_seqscan = off set jit = off set lock_timeout = '100ms' as $$
begin
    insert into pgsched._run_logs (occurrence_id, attempt, job, tenant_id, dropped, lines)
    select l.occurrence_id, l.attempt, l.job, l.tenant_id, l.dropped, l.lines
    from jsonb_to_recordset(p_logs) as l (
        occurrence_id bigint, attempt integer, job text, tenant_id text, only_if_failed boolean,
        dropped bigint, lines jsonb)
    where coalesce(
        (select r.tenant_id is not distinct from l.tenant_id and (r.outcome = 'failed' or not l.only_if_failed)
         from pgsched.runs r where (r.occurrence_id, r.attempt) = (l.occurrence_id, l.attempt)),
        (select true from pgsched._occurrences where id = l.occurrence_id limit 1))
    on conflict do nothing;
end $$;

create or replace function pgsched._success_between(
    p_job text, p_key text, p_tenant text, p_after timestamptz, p_before timestamptz
) returns pgsched.runs language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
    names text[] := pgsched._all_names(p_job);
    instant timestamptz := p_before;
    success pgsched.runs;
begin
    while instant > p_after loop
        if p_key is null then
            select max((
                select max(scheduled_at) from pgsched.runs where job = each_name and scheduled_at < instant))
            into instant from unnest(names) each_name;
        elsif p_tenant is null then
            select max((
                select scheduled_at from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id is null and scheduled_at < instant
                order by tenant_id desc, scheduled_at desc limit 1))
            into instant from unnest(names) each_name;
        else
            select max((
                select max(scheduled_at) from pgsched.runs
                where job = each_name and schedule_key = p_key and tenant_id = p_tenant and scheduled_at < instant))
            into instant from unnest(names) each_name;
        end if;
        select * into success from pgsched._lane_runs(p_job, p_key, p_tenant, instant)
        where outcome = 'succeeded' and instant > p_after order by id + 0 desc limit 1;  -- never by the index on id
        exit when found;
    end loop;
    return success;
end $$;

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
            where job = j.name and follows_job and paused = (not j.paused) limit 1))
            or exists (select from pgsched._pauses where until <= moment)
            or exists (select from pgsched._unparking where id > 0)
            or exists (select from pgsched._failing where must_pause),
        array(select id from pgsched._occurrences o where o.cancelled and worker = p_worker)
    into oldest_code, manifests, silence, orphans, waiters, expired, stops, strays, cancelled;
end $$;

create or replace function pgsched._survey_waits(
    p_manifest text, p_now timestamptz,
    out ended text[], out followers text[], out upstreams text[], out expired boolean, out waiting boolean
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
begin
    ended := array(
        with recursive found (job) as (
            select min(job) from pgsched._upstream_endings
            union all
            select (select min(job) from pgsched._upstream_endings where job > found.job)
            from found where job is not null)
        select job from found where job is not null);
    with recursive awake as (
        (select job, upstream from pgsched._waits where look_at is not null order by job, upstream limit 1)
        union all
        select next.* from awake, lateral (
            select job, upstream from pgsched._waits
            where look_at is not null and (job, upstream) > (awake.job, awake.upstream)
            order by job, upstream limit 1) next
    )
    select coalesce(array_agg(job), '{}'), coalesce(array_agg(upstream), '{}') into followers, upstreams
    from awake where (select true from pgsched._manifests m where manifest = p_manifest and m.job = awake.job);
    expired := coalesce((select min(expires_at) from pgsched._waits) < coalesce(p_now, clock_timestamp()), false);
    waiting := (select min(job) from pgsched._waits where run_id is null) is not null;
end $$;

create or replace function pgsched._take_turn() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan as $$
begin
    if new.run_at <= new.scheduled_at or new.origin not in ('schedule', 'catch-up') then
        new.turn := pgsched._next_turn(new.job, new.tenant);
        new.takes_turns := true;
    end if;
    return new;
end $$;

create or replace function pgsched._take_waits(
    p_job text, p_upstream text, p_planned_until timestamptz, p_now timestamptz, p_most integer
) returns table (
    id bigint, key text, tenant text, scheduled_at timestamptz, origin text, time_zone text, args text,
    request_id bigint, expires_at timestamptz, period text, for_other_period boolean, queues boolean,
    upstream_at timestamptz, upstream_tenant text, wall timestamp, was_skipped boolean,
    has_started boolean, is_paused boolean, upstream_state text, upstream_outcome text
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
begin
    return query
    select w.id, nullif(w.key, ''), nullif(w.tenant, ''), w.scheduled_at, w.origin, w.time_zone, w.args::text,
        w.request_id, w.expires_at, w.period, w.for_other_period, w.queues,
        w.upstream_at, w.upstream_tenant, w.wall, w.run_id is not null,
        -- Whether the follower has started for this instant; if it was skipped, since then.
        (w.run_id is not null or w.origin = 'rerun') and (
            exists (select from pgsched._lane_runs(w.job, nullif(w.key, ''), nullif(w.tenant, ''), w.scheduled_at) r
                    where r.id > coalesce(w.run_id, 0) and r.started_at is not null
                        and coalesce(r.period = w.period, true))
            or exists (select from pgsched._lane_occurrences(w.job, w.key, w.tenant, w.scheduled_at) live
                       where (select coalesce(o.period = w.period, true) from pgsched._occurrences o where o.ctid = live.tid))),
        w.run_id is not null and coalesce(
            (select true from pgsched._paused_tenants p
             where (p.job, p.key, p.tenant) = (w.job, w.key, w.tenant) and resumed_at is null limit 1),
            (select s.paused from pgsched._schedule_of(w.job, nullif(w.key, ''), nullif(w.tenant, '')) own, lateral (
                select paused from pgsched._schedules where id = own.id) s),
            false),
        case when w.upstream_tenant is not null then coalesce(
            (select (select o.state from pgsched._occurrences o where o.ctid = live.tid)
             from pgsched._lane_occurrences(w.upstream, '', w.upstream_tenant, w.upstream_at) live limit 1),
            (select 'following' from (
                select run_id from pgsched._waits
                where job = w.upstream and scheduled_at = w.upstream_at and tenant = w.upstream_tenant and key = ''
                offset 0) above where run_id is null limit 1)) end,
        case when w.upstream_tenant is not null then (
            select (select r.outcome from pgsched.runs r where r.id = decided.run_id)
            from pgsched._recorded_outcome(w.upstream, null, nullif(w.upstream_tenant, ''), w.upstream_at) decided) end
    from (
        select * from (
            select * from pgsched._waits
            where p_planned_until is null and job = p_job and upstream = p_upstream and upstream_at is null
                and look_at is not null
            limit p_most for update skip locked) not_worked_out
        union all
        select * from (
            select * from pgsched._waits
            where job = p_job and upstream = p_upstream and upstream_at <= p_planned_until
                -- A time far ahead is left from a clock that has since been set back.
                and look_at is not null and (look_at <= p_now or look_at > p_now + interval '1 hour')
                and upstream_at not in (select scheduled_at from pgsched._pages where job = p_upstream and key = '')
            order by upstream_at limit p_most for update skip locked) planned) w;
end $$;

create or replace function pgsched._takes_turns(key text, tenant text, exclusive boolean) returns boolean
language sql immutable
return tenant <> '' and (key <> '' or not exclusive);

create or replace function pgsched._tenant_is_paused(p_jobs text[], p_tenant text, p_at timestamptz)
returns boolean language sql stable as $$
    select exists (
        select from pgsched._paused_tenants
        where job = any (p_jobs) and key = '' and tenant = p_tenant
            and (resumed_at is null or p_at between paused_at and resumed_at)
            and (reason is not null and p_at < paused_at) is not true)
$$;

create or replace function pgsched._tidy_definitions() returns void language plpgsql
set enable_seqscan = on set jit = off as $$
declare
    newest_kept constant integer := 50;
    crowded text[] := array(select job from pgsched._definitions group by job having count(*) > newest_kept);
begin
    if crowded = '{}' or not pg_try_advisory_xact_lock(hashtext('pgsched.definitions'), 0) then
        return;
    end if;
    delete from pgsched._definitions where (job, digest) in (
        (select job collate "C", old.digest from unnest(crowded) each_job (job), lateral (
            select digest from pgsched._definitions d where d.job = each_job.job
            order by first_seen_at desc offset newest_kept) old)
        except select name, digest from pgsched._jobs
        except select job, digest from pgsched._manifests
        except select job, digest from pgsched._guarded_manifests
        except select job, digest from pgsched._changes where kind = 'defined'
        limit 20000);
end $$;

create or replace function pgsched._tidy_problems() returns void language plpgsql set jit = off as $$
begin
    delete from pgsched._unrun_one_offs where ctid = any (array(
        select ctid from pgsched._unrun_one_offs u
        where reported_until <= statement_timestamp()
            or (select true from pgsched._dismissed where run_id = u.run_id)
        for update skip locked));
    delete from pgsched._recent_gaps where ctid = any (array(
        select ctid from pgsched._recent_gaps g
        where reported_until <= statement_timestamp()
            or (select true from pgsched._dismissed where run_id = g.run_id)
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
        except select run_id from pgsched._recent_gaps
        except select run_id from pgsched._expired_instants));
end $$;

create or replace function pgsched._two_missed_beats() returns interval language sql immutable
return interval '2.5 s';

create or replace view pgsched._unplanned as
select job, key, unnest(case when listed then tenants else '{""}' end) collate "C" as tenant, scheduled_at,
    time_zone, request_id, origin
from pgsched._pages;

create or replace function pgsched._unpark() returns integer language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    step constant integer := 2000;
    asked record;
    parked record;
    seen integer := 0;
    last_id bigint;
begin
    select * into asked from pgsched._unparking where id > 0 order by id limit 1 for update skip locked;
    -- A claim that saw the hold may still be parking. It shares this lock until it has committed.
    if not found or not pg_try_advisory_xact_lock(hashtext('pgsched.parking'), hashtext(asked.job)) then
        return 0;
    end if;
    for parked in
        select ctid, * from pgsched._occurrences
        where parked_from is not null and job = asked.job and id > asked.after_occurrence
        order by id limit step for no key update
    loop
        seen := seen + 1;
        last_id := parked.id;
        update pgsched._occurrences
        set run_at = parked_from, parked_from = null, takes_turns = state = 'pending' and tenant <> '',
            turn = case when tenant <> '' then pgsched._next_turn(job, tenant) else 0 end
        where ctid = parked.ctid and not exists (select from pgsched._holds(job, key, tenant));
    end loop;
    if seen = step then
        update pgsched._unparking set after_occurrence = last_id where id = asked.id;
    else
        delete from pgsched._unparking where id = asked.id;
    end if;
    perform pg_notify('pgsched', 'work');
    return 1;
end $$;

create or replace view pgsched._unrun_periods as
select p.job, p.key, p.tenant, p.period,
    p.reopened_at + coalesce(
        make_interval(secs => (j.definition #>> '{policy,alert_after}')::float8), interval '1 day')
        <= statement_timestamp() as late
from pgsched._periods p, lateral (
    select definition, once_per_tenant from pgsched._jobs where name = p.job offset 0) j
where p.is_open and p.reopened_at is not null and j.definition #>> '{policy,once_per}' is not null
    and (not j.once_per_tenant or p.tenant = '' or (
        select true from pgsched._periods
        where (job, tenant, period) = (p.job, p.tenant, p.period) and not is_open limit 1) is null);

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

create or replace function pgsched._wake_waits(p_upstream text, p_now timestamptz) returns boolean language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan as $$
declare
    most_rows constant integer := 500;
    most_lanes constant integer := 5000;
    moment timestamptz := coalesce(p_now, clock_timestamp());
    is_full boolean;
begin
    if not pg_try_advisory_xact_lock(hashtext('pgsched.waits'), hashtext(p_upstream)) then
        return false;
    end if;
    with ended as (
        delete from pgsched._upstream_endings
        where ctid = any (array(
            select ctid from (
                select ctid, sum(lanes) over (rows unbounded preceding) - lanes as lanes_before from (
                    select ctid, cardinality(tenants) as lanes from pgsched._upstream_endings
                    where job = p_upstream limit most_rows) first_rows) counted
            where lanes_before < most_lanes))
        returning *
    ), concerned as (
        select w.*, mends from ended, unnest(tenants) lane (tenant), lateral (
            select ctid, look_at, run_id from pgsched._waits
            where upstream = p_upstream and upstream_tenant = lane.tenant and upstream_at = ended.scheduled_at
            offset 0) w
        where exists (select from pgsched._waits where upstream = p_upstream and upstream_tenant is not null)
        union all
        select w.*, mends from (select distinct scheduled_at, mends from ended) e, lateral (
            select ctid, look_at, run_id from pgsched._waits
            where upstream = p_upstream and upstream_tenant is null
                and upstream_at between e.scheduled_at and e.scheduled_at + pgsched._longest_round()
                and (wall is not null or upstream_at + interval '0' = e.scheduled_at)
            offset 0) w
    ), woken as (
        update pgsched._waits set look_at = moment where ctid = any (array(
            select ctid from concerned where (run_id is null or mends) and coalesce(look_at > moment, true)))
    )
    select count(*) = most_rows or coalesce(sum(cardinality(tenants)), 0) >= most_lanes into is_full from ended;
    return is_full;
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
         from (select name from pgsched._jobs limit 200) j)) end);  -- any job's checkpoint is evidence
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

create or replace function pgsched._with_pause(paused_by text[], was_paused boolean, name text) returns text[]
language sql immutable
return array_remove(case when was_paused then coalesce(paused_by, '{unnamed}') else '{}' end, name) || name;

-- backfill has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.backfill rename to _replaced;
create or replace function pgsched.backfill(
    job text, start timestamptz, "end" timestamptz, key text default null,
    tenant_id text default null, force boolean default false, "by" text default null, reason text default null
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    request bigint;
begin
    job := pgsched._first_name(job);
    request := pgsched._request('backfill', job, key, tenant_id, null, start, "end", force);
    perform pgsched._audit('backfill', job, key, tenant_id, "by", reason,
        jsonb_build_object('start', start, 'end', "end", 'force', nullif(force, false)), request);
    -- A worker of schema 1 would pass over the schedules that it cannot read, and report success.
    update pgsched._requests r set needs_version = 2
    where r.id = request and exists (
        select from pgsched._schedules s
        where s.job = job and s.needs_version > 1 and (key is null or coalesce(s.key, '') = key)
            and (tenant_id is null or s.tenant_id = tenant_id or s.tenant_id is null));
    return request;
end $$;
do $$
declare
    step text;
begin
    for step in
        select format(
            case proname when '_replaced'
                then 'grant execute on function pgsched.backfill to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.backfill from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('backfill', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;

-- cancel has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.cancel rename to _replaced;
create or replace function pgsched.cancel(
    job text, key text default null, tenant_id text default null, "by" text default null, reason text default null
) returns bigint language plpgsql as $$
declare
    each_job text;
    request bigint;
begin
    foreach each_job in array pgsched._jobs_named(job, key, tenant_id) loop
        request := pgsched._request('cancel', each_job, key, tenant_id);
        perform pgsched._audit('cancel', each_job, key, tenant_id, "by", reason,
            jsonb_build_object('pattern', nullif(job, each_job)), request);
    end loop;
    return request;
end $$;
do $$
declare
    step text;
begin
    for step in
        select format(
            case proname when '_replaced'
                then 'grant execute on function pgsched.cancel to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.cancel from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('cancel', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;

create or replace function pgsched.dismiss(
    job text, key text default null, tenant_id text default null, "by" text default null, reason text default null
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    lanes bigint;
begin
    job := pgsched._first_name(job);
    perform pgsched._check(job, key, tenant_id, null);
    with problems as (
        select f.first_name as job, coalesce(f.schedule_key, '') as key, coalesce(f.tenant_id, '') as tenant, f.run_id
        from pgsched.failing f
        union all
        select o.job, o.key, o.tenant, o.run_id from pgsched._reported_one_offs o
        union all
        select g.job, g.key, g.tenant, g.run_id from pgsched._reported_gaps g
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
    ), left_open as (
        update pgsched._periods p set reopened_at = null
        where p.job = job and p.is_open and p.reopened_at is not null
            and (key is null or p.key = key) and (tenant_id is null or p.tenant = tenant_id)
        returning p.key, p.tenant
    )
    select count(*) into lanes from (select c.key, c.tenant from chosen c union table left_open) each_lane;
    perform pgsched._audit('dismiss', job, key, tenant_id, "by", reason, jsonb_build_object('count', lanes));
    return lanes;
end $$;

create or replace function pgsched.erase_tenant(tenant_id text, "by" text default null, reason text default null)
returns bigint language plpgsql as $$
declare
    request bigint;
begin
    if (octet_length(tenant_id) between 1 and 512 and pgsched._is_readable(tenant_id)) is not true then
        raise exception 'erase_tenant needs a tenant id: 1 to 512 bytes of UTF-8.' using errcode = 'PS003';
    end if;
    insert into pgsched._requests (kind, job) values ('erase', '') returning id into request;
    insert into pgsched._erasures (request_id, tenant) values (request, tenant_id);
    perform pgsched._audit('erase', null, null, null, "by", reason, '{}', request);
    return request;
end $$;

-- forget has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.forget rename to _replaced;
create or replace function pgsched.forget(job text, "by" text default null, reason text default null)
returns void language plpgsql as $$
#variable_conflict use_variable
begin
    job := pgsched._first_name(job);
    perform pgsched._check(job, null, null, null);
    if exists (select from pgsched._workers w join pgsched._manifests m using (manifest)
               where m.job = job and w.seen_at + w.lease > clock_timestamp()) then
        raise exception 'A live worker still declares "%". Remove it from the code and deploy, then forget it.',
            pgsched._current_name(job) using errcode = 'PS003';
    end if;
    perform pgsched._audit('forget', job, null, null, "by", reason, '{}', pgsched._request('cancel', job, null, null));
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
    delete from pgsched._pauses p where p.job = job;
    delete from pgsched._unserved u where u.job = job;
    delete from pgsched._schedules s where s.job = job;
    delete from pgsched._paused_tenants p where p.job = job;
    delete from pgsched._failing f where f.job = job;
    delete from pgsched._remembered m where m.job = job;
    delete from pgsched._manifests m where m.job = job;
    update pgsched._jobs set forgotten = true, remembers_since = null, paused = false, paused_by = null, digest = '' where name = job;
end $$;
do $$
declare
    step text;
begin
    for step in
        select format(
            case proname when '_replaced'
                then 'grant execute on function pgsched.forget to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.forget from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('forget', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;

-- pause has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.pause rename to _replaced;
create or replace function pgsched.pause(
    job text, key text default null, tenant_id text default null, hold boolean default false,
    until timestamptz default null, "by" text default null, reason text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    this_pause text := pgsched._pause_filter(pgsched._first_name(job), key, tenant_id);
    each_job text;
    paused bigint;
    total bigint := 0;
begin
    if until not between clock_timestamp() and '9000-01-01Z' then
        raise exception 'until must be in the future, and before the year 9000. It is %.', until using errcode = 'PS003';
    end if;
    foreach each_job in array pgsched._jobs_named(job, key, tenant_id) loop
        -- Pausing again sets a new end, or none. It never turns a hold back into a plain pause.
        if hold or until is not null then
            insert into pgsched._pauses as p (job, key, tenant_id, made_with, hold, until)
            values (each_job, key, tenant_id, this_pause, hold is true, until)
            on conflict on constraint _pauses_job_made_with_key
            do update set hold = p.hold or excluded.hold, until = excluded.until;
        else
            update pgsched._pauses p set until = null where p.job = each_job and p.made_with = this_pause;
        end if;
        delete from pgsched._pauses p where p.job = each_job and p.made_with = this_pause and not p.hold and p.until is null;
        paused := pgsched._note_pause(each_job, key, tenant_id, 'paused', case
            when key is null and tenant_id is null then pgsched._pause_job(each_job, this_pause)
            else pgsched._pause_lanes(each_job, key, tenant_id, this_pause, null, false) end, null);
        perform pgsched._audit('pause', each_job, key, tenant_id, "by", reason, jsonb_build_object(
            'count', paused, 'hold', nullif(hold, false), 'until', until, 'pattern', nullif(job, each_job)));
        total := total + paused;
    end loop;
    return total;
end $$;
do $$
declare
    step text;
begin
    for step in
        select format(
            case proname when '_replaced'
                then 'grant execute on function pgsched.pause to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.pause from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('pause', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;

create or replace view pgsched.paused_tenants as
select named.current_name as job, nullif(key, '') as schedule_key, tenant as tenant_id, paused_at, resumed_at, reason,
    p.job as first_name
from pgsched._paused_tenants p left join pgsched._jobs named on named.name = p.job;
comment on view pgsched.paused_tenants is 'Tenants left out of a fan-out by pause.';
comment on column pgsched.paused_tenants.job is 'The job''s name.';
comment on column pgsched.paused_tenants.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.paused_tenants.tenant_id is 'The tenant.';
comment on column pgsched.paused_tenants.paused_at is 'When it was paused.';
comment on column pgsched.paused_tenants.resumed_at is 'When it was resumed. Null while it is paused.';
comment on column pgsched.paused_tenants.reason is 'Why it was paused, if pause_after_failures did it.';
comment on column pgsched.paused_tenants.first_name is 'The job''s first name, which no rename changes.';

create or replace view pgsched.periods as
select named.current_name as job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, period,
    scheduled_at, done_at, times_reopened, p.job as first_name
from pgsched._periods p left join pgsched._jobs named on named.name = p.job
where not is_open;
comment on view pgsched.periods is 'The once_per periods that are done. Retention never deletes them.';
comment on column pgsched.periods.job is 'The job''s name.';
comment on column pgsched.periods.schedule_key is 'The key under which it succeeded, if any.';
comment on column pgsched.periods.tenant_id is 'The tenant, if any.';
comment on column pgsched.periods.period is 'Such as 2026, 2026-09, 2026-W38 or 2026-09-15.';
comment on column pgsched.periods.scheduled_at is 'The instant of the run that succeeded. Null if that was before schema 2.';
comment on column pgsched.periods.done_at is 'When it succeeded. Null if that was before schema 2.';
comment on column pgsched.periods.times_reopened is 'How often it has been reopened in this lane.';
comment on column pgsched.periods.first_name is 'The job''s first name, which no rename changes.';

create or replace function pgsched.reopen(
    job text, period text, key text default null, tenant_id text default null, everyone boolean default false,
    "by" text default null, reason text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    reopened bigint;
begin
    job := pgsched._first_name(job);
    perform pgsched._check(job, key, tenant_id, null);
    period := pgsched._read_period(job, period);
    if (tenant_id is not null) = coalesce(everyone, false) then
        raise exception 'reopen needs either a tenant_id or everyone => true.' using errcode = 'PS003';
    end if;
    reopened := pgsched._reopen(job, period, key, tenant_id);
    perform pgsched._audit('reopen', job, key, tenant_id, "by", reason,
        jsonb_build_object('period', period, 'count', reopened));
    return reopened;
end $$;
comment on function pgsched.reopen is 'Lets a once_per period run again. Gives how many lanes it reopened.';

-- rerun has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.rerun rename to _replaced;
create or replace function pgsched.rerun(
    job text, since timestamptz, until timestamptz default null, tenant_id text default null,
    "by" text default null, reason text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    request bigint;
begin
    job := pgsched._first_name(job);
    until := coalesce(until, clock_timestamp());
    request := pgsched._request('rerun', job, null, tenant_id, null, since, until);
    perform pgsched._audit('rerun', job, null, tenant_id, "by", reason,
        jsonb_build_object('since', since, 'until', until), request);
    if (select definition #>> '{policy,once_per}' from pgsched._jobs where name = job) is null then
        return request;
    end if;
    -- A worker of schema 1 would run these again for the period of their instant, which is not theirs.
    if exists (
        select from pgsched.runs r
        where r.job = any (pgsched._all_names(job)) and r.outcome = 'failed' and r.scheduled_at >= since and r.scheduled_at < until
            and r.for_other_period and (tenant_id is null or r.tenant_id = tenant_id))
        or exists (select from pgsched._occurrences o where o.job = job and o.needs_version > 1 and o.for_other_period)
    then
        update pgsched._requests r set needs_version = 2 where r.id = request;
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
                then 'grant execute on function pgsched.rerun to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.rerun from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('rerun', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;

-- resume has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.resume rename to _replaced;
create or replace function pgsched.resume(
    job text, key text default null, tenant_id text default null, "by" text default null, reason text default null
) returns bigint language plpgsql as $$
declare
    each_job text;
    resumed bigint;
    total bigint := 0;
begin
    foreach each_job in array pgsched._jobs_named(job, key, tenant_id) loop
        resumed := pgsched._resume(each_job, key, tenant_id,
            case when pgsched._is_pattern(job) then pgsched._pause_filter(job, key, tenant_id) end, null);
        perform pgsched._audit('resume', each_job, key, tenant_id, "by", reason,
            jsonb_build_object('count', resumed, 'pattern', nullif(job, each_job)));
        total := total + resumed;
    end loop;
    return total;
end $$;
do $$
declare
    step text;
begin
    for step in
        select format(
            case proname when '_replaced'
                then 'grant execute on function pgsched.resume to %s'
                    || case when is_grantable then ' with grant option' else '' end
                else 'revoke all on function pgsched.resume from %s' end,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        where pronamespace = 'pgsched'::regnamespace and proname in ('resume', '_replaced')
        order by proname = '_replaced'
    loop
        execute step;
    end loop;
end $$;
drop function pgsched._replaced;

create or replace view pgsched.run_logs as
select r.id as run_id, to_timestamp((entry ->> 0)::float8) as at, entry ->> 1 as level, entry ->> 2 as logger,
    entry ->> 3 as message, l.dropped + line as line
from pgsched.runs r
join pgsched._run_logs l on (l.occurrence_id, l.attempt) = (r.occurrence_id, r.attempt)
    and l.tenant_id is not distinct from r.tenant_id
cross join jsonb_array_elements(l.lines) with ordinality as kept (entry, line);
comment on view pgsched.run_logs is 'The last lines that each run logged, for jobs with keep_logs.';
comment on column pgsched.run_logs.run_id is 'The id in pgsched.runs.';
comment on column pgsched.run_logs.at is 'When it was logged, by the database''s clock.';
comment on column pgsched.run_logs.level is 'Such as INFO or ERROR.';
comment on column pgsched.run_logs.logger is 'The name of the Python logger.';
comment on column pgsched.run_logs.message is 'The text, with the traceback if one was logged.';
comment on column pgsched.run_logs.line is 'Its place among all the lines that the run logged, from 1. Only the last are kept.';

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
    job := pgsched._first_name(job);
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
select named.current_name as job, key, timing ->> 'cron' as cron,
    -- Compared as JSON, so that a value that no interval can hold cannot break the view.
    case when timing -> 'every' between '0' and '1e12'
         then (timing -> 'every')::float8 * interval '1 second' end as every,
    coalesce(timing ->> 'time_zone', 'UTC') as time_zone, tenant_id, args, s.paused, checkpoint,
    case when (select enabled from pgsched._jobs where name = job) then next_due_at end as next_due_at,
    error, (timing ->> 'at')::timestamptz as at, timing,
    timing ->> 'rrule' as rrule, timing ->> 'calendar' as calendar, case when s.paused then pause_reason end as pause_reason,
    exists (select from pgsched._pauses p
            where hold and p.job = s.job and coalesce(p.tenant_id, '') = any (array['', s.tenant_id])
                and (p.key is null or p.key = coalesce(s.key, ''))) as held,
    case when s.paused then (
        select max(until)
        from unnest(case when not follows_job then coalesce(s.paused_by, '{unnamed}') end || (
            select coalesce(j.paused_by, '{unnamed}') from pgsched._jobs j where name = s.job and j.paused)) pause
        left join pgsched._pauses p on p.job = s.job and p.made_with = pause
        having bool_and(until is not null)) end as paused_until,
    s.job as first_name
from pgsched._schedules s left join pgsched._jobs named on named.name = s.job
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
comment on column pgsched.schedules.pause_reason is 'Why it was paused, if pause_after_failures did it.';
comment on column pgsched.schedules.held is 'Whether a hold keeps all its runs from starting.';
comment on column pgsched.schedules.paused_until is 'When it resumes by itself, if each of its pauses has an end.';
comment on column pgsched.schedules.first_name is 'The job''s first name, which no rename changes.';

-- trigger has new arguments. It keeps its name, and exactly the grants that it had.
alter function pgsched.trigger rename to _replaced;
create or replace function pgsched.trigger(
    job text, key text default null, tenant_id text default null, args jsonb default null,
    scheduled_at timestamptz default null, period text default null,
    "by" text default null, reason text default null
) returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
    request bigint;
begin
    job := pgsched._first_name(job);
    request := pgsched._request('trigger', job, coalesce(key, ''), tenant_id, args, scheduled_at);
    if period is not null then
        update pgsched._requests r set period = pgsched._read_period(job, period), needs_version = 2
        where r.id = request;
    end if;
    -- A program may trigger thousands of runs a minute, so only a trigger that says who or why is recorded.
    if "by" is not null or reason is not null then
        perform pgsched._audit('trigger', job, nullif(key, ''), tenant_id, "by", reason,
            jsonb_build_object('scheduled_at', scheduled_at, 'period', period), request);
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

create or replace function pgsched.unschedule(job text, key text default null, tenant_id text default null)
returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    removed bigint;
begin
    job := pgsched._first_name(job);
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

create or replace function pgsched._keyed_runs(
    p_job text, p_key text, p_tenant text, p_since timestamptz, p_until timestamptz
) returns setof pgsched.runs language sql stable as $$
    (select * from pgsched.runs
     where job = any (pgsched._all_names(p_job)) and schedule_key = p_key and tenant_id = p_tenant
         and scheduled_at between p_since and p_until offset 0)
    union all
    select r.* from unnest(pgsched._all_names(p_job)) each_name, lateral (
        select * from pgsched.runs
        where job = each_name and schedule_key = p_key and tenant_id is null
            and scheduled_at between p_since and p_until order by tenant_id, scheduled_at offset 0) r
    where p_tenant is null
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
    where job = any (pgsched._all_names(p_job)) and scheduled_at = p_at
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
                    select first.* from unnest(pgsched._all_names(e.job)) each_name, lateral (
                        select scheduled_at, origin from pgsched.runs
                        where job = each_name and scheduled_at > later.at order by scheduled_at limit 1) first
                    order by scheduled_at limit 1) next)
            select count(*) from (select from later where origin <> 'manual' limit 3) scheduled))
        from pgsched._jobs where name = e.job)
group by e.job having count(*) >= 2;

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

create or replace function pgsched._covering_work(
    stops jsonb, key text, tenant text, scheduled_at timestamptz, request bigint, occurrence bigint
) returns bigint language sql stable
return greatest(pgsched._covering(stops, key, tenant), case when stops ? 'listed' then coalesce(
    stops -> occurrence::text,
    stops -> pgsched._work_id(key, tenant, scheduled_at, request)::text,
    stops -> pgsched._work_id(key, null, scheduled_at, request)::text,
    stops -> pgsched._work_id(null, null, null, request)::text)::bigint end);

create or replace function pgsched._current_filter(made_with text) returns text language sql stable
return case when made_with like '[%'
    then jsonb_set(made_with::jsonb, '{0}', to_jsonb(pgsched._current_name(made_with::jsonb ->> 0)))::text
    else made_with end;

create or replace view pgsched.alerts as
select id, pgsched._current_name(job) collate "C" as job, kind,
    concat_ws(E'\n', summary, detail, 'Run: ' || command, url) as text,
    opened_at, resolved_at, lanes, command, url,
    messages_sent = num_nonnulls(opened_at, resolved_at) as delivered, delivery_error,
    coalesce(resolved_at, (select taken_at from pgsched._alert_turns where chore = 'watch')) as checked_at,
    job as first_name
from pgsched._alerts where opened_at is not null;
comment on view pgsched.alerts is 'A row for each alert. Only workers that have a receiver write them.';
comment on column pgsched.alerts.id is 'The same in both of its messages, and in any repeat of them.';
comment on column pgsched.alerts.job is 'The job''s name.';
comment on column pgsched.alerts.kind is 'One of failing, missed, overdue, no-worker, schedule-error and auto-paused.';
comment on column pgsched.alerts.text is 'What happened, the command and the link. It follows the problem while that lasts.';
comment on column pgsched.alerts.opened_at is 'When it opened.';
comment on column pgsched.alerts.resolved_at is 'When it resolved. Null while it is open.';
comment on column pgsched.alerts.lanes is 'How many lanes it sums up. Null if it is about the whole job.';
comment on column pgsched.alerts.command is 'The command that repairs it or, where none can, explains it.';
comment on column pgsched.alerts.url is 'The job''s page in the dashboard, if dashboard_url is set.';
comment on column pgsched.alerts.delivered is 'False while the receiver has yet to take a message of it.';
comment on column pgsched.alerts.delivery_error is 'Why the last try to send it failed.';
comment on column pgsched.alerts.checked_at is 'When a worker last judged it. If that is long ago, no worker has a receiver.';
comment on column pgsched.alerts.first_name is 'The job''s first name, which a rename does not change.';

create or replace view pgsched.pauses as
select named.current_name as job, key as schedule_key, tenant_id,
    pgsched._current_name(made_with::jsonb ->> 0) as pattern, hold, paused_at, until, p.job as first_name
from pgsched._pauses p left join pgsched._jobs named on named.name = p.job;
comment on view pgsched.pauses is 'The pauses that are holds, or that end by themselves.';
comment on column pgsched.pauses.job is 'The job''s name.';
comment on column pgsched.pauses.schedule_key is 'The key that it is for. Null means all, and empty the declared schedule.';
comment on column pgsched.pauses.tenant_id is 'The tenant that it is for. Null means all.';
comment on column pgsched.pauses.pattern is 'The name or pattern that pause was given.';
comment on column pgsched.pauses.hold is 'Whether nothing may start, not even a retry or a trigger.';
comment on column pgsched.pauses.paused_at is 'When it began.';
comment on column pgsched.pauses.until is 'When it ends by itself, if it does.';
comment on column pgsched.pauses.first_name is 'The job''s first name, which no rename changes.';

create or replace view pgsched.waits as
select named.current_name as job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at,
    origin, request_id, pgsched._current_name(w.upstream) as upstream_job,
    upstream_at as upstream_scheduled_at, nullif(upstream_tenant, '') as upstream_tenant_id,
    upstream_at is not null and upstream_tenant is null as for_every_tenant, expires_at, w.job as first_name
from pgsched._waits w left join pgsched._jobs named on named.name = w.job
where run_id is null;
comment on view pgsched.waits is 'Lanes of followers that are waiting for the job that they follow. They have no occurrence yet.';
comment on column pgsched.waits.job is 'The follower''s name.';
comment on column pgsched.waits.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.waits.tenant_id is 'The tenant, if any.';
comment on column pgsched.waits.scheduled_at is 'The follower''s instant.';
comment on column pgsched.waits.origin is 'As in runs.';
comment on column pgsched.waits.request_id is 'The backfill or re-run that asked for it.';
comment on column pgsched.waits.upstream_job is 'The job that it waits for.';
comment on column pgsched.waits.upstream_scheduled_at is 'The instant of that job; of a round, the last. Null until a worker has worked it out.';
comment on column pgsched.waits.upstream_tenant_id is 'The one tenant that it waits for, if any.';
comment on column pgsched.waits.for_every_tenant is 'Whether it waits for all the tenants of that job.';
comment on column pgsched.waits.expires_at is 'When it is given up as missed, under expires_after.';
comment on column pgsched.waits.first_name is 'The job''s first name, which no rename changes.';

create or replace function pgsched._recent_runs_of_tenant(p_tenant text, p_most integer, p_steps integer)
returns table (job text, searched_from timestamptz, ids bigint[]) language sql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off as $$
    with recursive jobs (job) as (
        select min(job) from pgsched.runs
        union all
        select (select min(job) from pgsched.runs where job > jobs.job) from jobs where job is not null
    ), walk (job, reached, steps, ids) as (
        select job, 'infinity'::timestamptz, 0, '{}'::bigint[] from jobs where job is not null
        union all
        select w.job, next.instant, w.steps + 1, w.ids
            || array(select id from pgsched.runs
                     where job = w.job and scheduled_at > next.instant and scheduled_at < w.reached
                         and tenant_id = p_tenant)
            || array(select id from pgsched.runs
                     where job = w.job and scheduled_at = next.instant and tenant_id = p_tenant)
        from walk w, lateral (
            select coalesce((
                select scheduled_at from pgsched.runs where job = w.job and scheduled_at < w.reached
                order by scheduled_at desc offset 199 limit 1), '-infinity') as instant offset 0) next
        where w.reached > '-infinity' and w.steps < p_steps and cardinality(w.ids) < p_most
    ), ended as (
        select distinct on (job) * from walk order by job, steps desc
    )
    select job, case when reached > '-infinity' and cardinality(ids) < p_most then reached end as searched_from,
        array(
            select r.id from (
                select unnest(ids) as id
                union
                select keyed.id from pgsched._schedules s, lateral (
                    select id from pgsched.runs
                    where job = ended.job and schedule_key = s.key and tenant_id = s.tenant_id
                    order by scheduled_at desc limit p_most) keyed
                where s.job = pgsched._first_name(ended.job) and s.tenant_id = p_tenant) found,
            lateral (select id, scheduled_at from pgsched.runs where id = found.id limit 1) r
            order by r.scheduled_at desc, r.id desc limit p_most) as ids
    from ended
$$;

create or replace view pgsched._job_warnings as
select name as job,
    'The database''s clock was set back. Schedules are stopped until a worker has moved them back too.'
        as warning,
    'error' as state
from pgsched._jobs j
where exists (select from pgsched._clock where read_at > statement_timestamp() + pgsched._clock_tolerance())
    or exists (select from pgsched._clock_correction where not repaired)
    or (select checkpoint > statement_timestamp() + pgsched._clock_tolerance() from pgsched._schedules
        where job = j.name and tenant_id is null and key is null limit 1)
union all
select name, format('The database''s clock was set back from %s to %s. Schedules have resumed.',
    pgsched._utc_text(from_time), pgsched._utc_text(to_time)), null
from (select * from pgsched._clock_correction limit 1) correction, pgsched._jobs
where repaired and to_time > statement_timestamp() - interval '1 day'
union all
select name, format(
    'Instants up to %s ran early, while the database''s clock was ahead. Those that ran are not '
    'repeated, and their once_per periods stay done.', pgsched._utc_text(early.scheduled_at)), null
from pgsched._jobs j, lateral (
    select scheduled_at from unnest(pgsched._all_names(j.name)) each_name, lateral (
        select scheduled_at from pgsched.runs
        where job = each_name and scheduled_at > statement_timestamp() and started_at is not null
        order by scheduled_at desc limit 1) newest
    order by scheduled_at desc limit 1) early
where exists (select from pgsched._clock_correction)
union all
select name, format('The database''s clock jumped ahead from %s to %s. If that is wrong, correct it.',
    pgsched._utc_text(from_time), pgsched._utc_text(to_time)), null
from (
    select * from pgsched._clock_leaps
    where witnessed and to_time between statement_timestamp() - interval '1 day' and statement_timestamp()
    order by to_time desc limit 1) leap,
    pgsched._jobs
union all
select job, format(
    'Its workers have different time zone rules (%s), and may disagree on when it is due. '
    'Install one version of tzdata for all of them.',
    string_agg(distinct zone_rules, ', ' order by zone_rules)), null
from pgsched._job_workers
where (select min(zone_rules) <> max(zone_rules) from pgsched._worker_details)
group by job having min(zone_rules) <> max(zone_rules)
union all
select job, format('Runs have ended that cannot be recorded, and so count as running. %s', min(error)), 'error'
from pgsched._refused_endings r
where (select seen_at + lease > statement_timestamp() from pgsched._workers where id = r.worker)
group by job
union all
select name, problems, 'stuck'
from (select string_agg(problem, ' ' order by problem) as problems from pgsched._archives) archives, pgsched._jobs
where problems is not null
union all
select name, format('The erasure of a tenant, request %s, has stood still for over a day. %s', oldest.request_id,
    coalesce((select error from pgsched._requests where id = oldest.request_id), 'Start a worker of this version.')),
    'stuck'
from (
    select request_id from pgsched._erasures where step_began_at < statement_timestamp() - interval '1 day'
    order by request_id limit 1) oldest,
    pgsched._jobs
union all
select distinct job, unnest(warnings), null from pgsched._job_workers where warnings <> '{}'
union all
select distinct job, warning, null
from pgsched._name_clashes c
where warn_from <= statement_timestamp() and 2 = (
    select count(distinct application) from pgsched._job_workers w
    where w.job = c.job and w.application in (c.application, c.other_application));

create or replace view pgsched._limit_rooms as
select name as job, null::text collate "C" as tenant, 'concurrency' as waits_for,
    concurrency - (select count(*) from pgsched._occurrences where state = 'running' and job = j.name) as room
from pgsched._jobs j where concurrency is not null
union all
select name, tenant, 'tenant_concurrency', tenant_concurrency - runs
from pgsched._jobs j, lateral (
    select tenant, count(*) as runs from pgsched._occurrences
    where state = 'running' and job = j.name and tenant <> '' group by tenant) running
where tenant_concurrency is not null
union all
select job, null, 'rate', starts - (
    select coalesce(sum(starts), 0) from pgsched._rate_starts
    where name = r.name and scope = '' and at >= statement_timestamp() - r.per)
from pgsched._rate_rules r where not per_tenant
union all
select job, tenant, 'rate', r.starts - used.starts
from pgsched._rate_rules r, lateral (
    select substr(scope, length('tenant ') + 1) as tenant, sum(starts) as starts from pgsched._rate_starts
    where name = r.name and scope > '' and at >= statement_timestamp() - r.per group by scope) used
where per_tenant;

create or replace function pgsched._rate_room(p_job text, p_tenant text, p_now timestamptz)
returns table (room bigint, frees_at timestamptz, spacing interval) language sql stable as $$
    select min(greatest(rule.starts - used.starts, 0)),
        max(least(used.first, p_now) + rule.per) filter (where used.starts >= rule.starts),
        max(rule.per / rule.starts)
    from pgsched._rate_rules rule, lateral (
        select coalesce(sum(starts), 0) as starts, min(at) as first from pgsched._rate_starts
        where name = rule.name and scope = coalesce('tenant ' || p_tenant, '') and at >= p_now - rule.per) used
    where rule.job = p_job and rule.per_tenant = (p_tenant is not null)
$$;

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
select named.current_name as job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, run_id,
    coalesce(scheduled_at, (select scheduled_at from pgsched.runs where id = f.run_id)) as scheduled_at,
    f.job as first_name
from pgsched._failing f left join pgsched._jobs named on named.name = f.job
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
comment on column pgsched.failing.first_name is 'The job''s first name, which no rename changes.';

create or replace function pgsched._timing_needs(timing jsonb) returns integer language sql immutable
return pgsched._options_need(timing, '{cron,every,offset,at,time_zone,starts_at,ends_at,exclude,dst_gap}');

create or replace view pgsched._recorded_outcomes as
select job, schedule_key, tenant_id, scheduled_at,
    case when (worst).id is not null then replace(split_part((worst).outcome, '-', 1), 'deferred', 'skipped') else case run_id
        when succeeded then 'succeeded' when failed then 'failed'
        when cancelled then 'cancelled' when missed then 'missed'
        else 'skipped' end end as outcome,
    run_id,
    coalesce(succeeded, failed, skipped) is not null as decided,
    run_id is not distinct from retried as will_retry,
    current_name
from (
    select *, case
        when (worst).id is not null then (worst).id
        when failed > coalesce(greatest(succeeded, skipped), 0) then failed
        else coalesce(succeeded, skipped, newest) end as run_id
    from (
        -- The id of the last run of each kind.
        select job, current_name, schedule_key, tenant_id, scheduled_at, max(id) as newest,
            max(id) filter (where outcome = 'succeeded') as succeeded,
            max(id) filter (where outcome = 'failed') as failed,
            max(id) filter (where outcome in ('skipped', 'skipped-done')) as skipped,
            max(id) filter (where outcome = 'cancelled') as cancelled,
            max(id) filter (where outcome = 'missed') as missed,
            max(id) filter (where will_retry) as retried,
            -- Periods that differ only because once_per or the zone has changed are not several.
            case when bool_or(for_other_period) and min(period) < max(period)
                    and length(min(period)) = length(max(period))
                then (pgsched._deciding_runs(job, schedule_key, tenant_id, scheduled_at))[1] end as worst
        from pgsched._runs_by_job
        group by job, current_name, scheduled_at, tenant_id, schedule_key) last_runs) chosen;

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
    from pgsched._unplanned
    union all
    select job, key, tenant, scheduled_at, 'following', origin, null, 0, time_zone, request_id
    from pgsched._waits where run_id is null) work;

create or replace function pgsched._excerpt(value text, length integer) returns text language sql stable
return case
    when pgsched._is_readable(left(value, length)) then left(value, length)
    -- A character has at most four bytes.
    when pgsched._is_readable(left(value, length - 1)) then left(value, length - 1)
    when pgsched._is_readable(left(value, length - 2)) then left(value, length - 2)
    when pgsched._is_readable(left(value, length - 3)) then left(value, length - 3)
    else left(encode(convert_to(left(value, length), getdatabaseencoding()), 'escape'), length) end;

create or replace function pgsched._matching_v2(p_job text, stops jsonb, p_tenants text[])
returns table (id bigint, stop bigint) language sql stable as $$
    select id, pgsched._covering_work(stops, key, tenant, scheduled_at, request_id, id) from (
        select id, key, tenant, scheduled_at, request_id from pgsched._occurrences where job = p_job and state = 'waiting'
        union all
        select id, key, tenant, scheduled_at, request_id from pgsched._occurrences where job = p_job and state = 'pending') unstarted
    where (p_tenants is null or tenant = any (p_tenants))
        and pgsched._covering_work(stops, key, tenant, scheduled_at, request_id, id) is not null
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
select job, case when bool_or(late) then 'missed' end, format(
    '%s reopened%s, and not run since. Run it with trigger --period, or dismiss this.',
    case when min(period) = max(period) then 'The period ' || min(period) || ' was'
         else format('Periods from %s to %s were', min(period), max(period)) end,
    case when count(distinct (key, tenant)) > 1 then format(' in %s lanes', count(distinct (key, tenant)))
         else ' for tenant "' || nullif(min(tenant), '') || '"' end)
from pgsched._unrun_periods group by job
union all
select job, 'held', case count(*)
    when 1 then format('Nothing starts%s%s%s until %s.',
        ' for ' || case min(key) when '' then 'the declared schedule' else 'schedule "' || min(key) || '"' end,
        case when min(key) is null then ' for' else ' of' end || ' tenant "' || min(tenant_id) || '"',
        ' under the hold on ' || pgsched._current_name(min(made_with::jsonb ->> 0)) || ',',
        coalesce(to_char(min(until) at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS "UTC"'), 'it is resumed'))
    else format('%s holds keep %s from starting. See them in pgsched.pauses.', count(*),
        case when bool_or(key is null and tenant_id is null) then 'all its runs' else 'some of its runs' end) end
from pgsched._pauses where hold group by job
union all
-- Only if each pause of the whole job has an end.
select name, 'paused', to_char(max(until) at time zone 'UTC', '"It resumes at" YYYY-MM-DD HH24:MI:SS "UTC."')
from pgsched._jobs j cross join unnest(paused_by) pause
left join pgsched._pauses p on p.job = j.name and p.made_with = pause
where j.paused group by name having bool_and(until is not null and not hold)
union all
select job, 'auto-paused', format('%s%s%s',
    case when count(*) > 1 then format('%s lanes wait for a resume. One of them: ', count(*)) end,
    (array_agg(nullif(concat_ws(' of ', 'schedule "' || schedule_key || '"', 'tenant "' || tenant_id || '"'), '')
               order by tenant_id, schedule_key))[1] || ': ',
    (array_agg(reason order by tenant_id, schedule_key))[1])
from pgsched._auto_paused group by job
union all
select job, state, warning from pgsched._job_warnings;

create or replace view pgsched.backlog as
select j.current_name as job,
    (select count(*) from pgsched._occurrences where state = 'running' and job between j.name and j.name) as running,
    case when whole.room <= 0 or whole.held then 0 else least(whole.room, (
        select coalesce(sum(least(due, (
            select greatest(min(room), 0) from pgsched._limit_rooms l
            where l.job = j.name and l.tenant = lanes.tenant having count(*) > 0),
            case when tenant <> '' then j.tenant_concurrency end, whole.tenant_rate)), 0)
        from (
            select case when coalesce(j.tenant_concurrency, whole.tenant_rate) is not null then tenant end as tenant,
                count(*) as due
            from pgsched._occurrences o
            where state = 'pending' and job between j.name and j.name and run_at <= statement_timestamp()
                and not (whole.has_holds and exists (
                    select from pgsched._pauses p
                    where hold and p.job = o.job and coalesce(p.tenant_id, '') = any (array['', o.tenant])
                        and (p.key is null or p.key = o.key)))
            group by 1) lanes)) end::bigint as ready,
    j.name as first_name
from pgsched._jobs j, lateral (
    select (select min(room) from pgsched._limit_rooms where job = j.name and tenant is null) as room,
        (select min(starts) from pgsched._rate_rules where job = j.name and per_tenant) as tenant_rate,
        exists (select from pgsched._pauses where hold and job = j.name) as has_holds,
        exists (select from pgsched._pauses where hold and job = j.name and tenant_id is null and key is null) as held
    offset 0) whole
where not j.forgotten;
comment on view pgsched.backlog is 'How much work of each job more workers could take on.';
comment on column pgsched.backlog.job is 'The job''s name.';
comment on column pgsched.backlog.running is 'Runs under way.';
comment on column pgsched.backlog.ready is 'Occurrences that could start now: due, not held, and within the job''s limits.';
comment on column pgsched.backlog.first_name is 'The job''s first name, which no rename changes.';

create or replace view pgsched.occurrences as
select id, named.current_name as job, nullif(key, '') as schedule_key, nullif(tenant, '') as tenant_id, scheduled_at,
    state, attempt, worker, started_at,
    (select value from pgsched._progress p where occurrence_id = o.id order by p.id desc limit 1) as progress,
    origin, case when run_at = pgsched._parked_for_good() then parked_from else run_at end as run_at, args, request_id, period,
    case
        when state <> 'pending' then null
        when exists (select from pgsched._pauses p
                     where hold and p.job = o.job and coalesce(p.tenant_id, '') = any (array['', o.tenant])
                         and (p.key is null or p.key = o.key)) then 'hold'
        when run_at > statement_timestamp() then
            case when parked_from is not null and run_at < pgsched._parked_for_good() then 'rate'
                 when deferred_attempt = attempt then 'deferral' end
        else (select waits_for from pgsched._limit_rooms l
              where l.job = o.job and room <= 0 and (l.tenant is null or l.tenant = o.tenant) order by waits_for limit 1)
    end as waits_for,
    o.job as first_name
from pgsched._occurrences o left join pgsched._jobs named on named.name = o.job;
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
comment on column pgsched.occurrences.waits_for is 'What keeps a pending one from starting: hold, deferral, rate, concurrency or tenant_concurrency.';
comment on column pgsched.occurrences.first_name is 'The job''s first name, which no rename changes.';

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
    offset 0
$$;

create or replace function pgsched._late_lanes(p_job text, p_alert_after interval)
returns table (key text, tenant text) language sql stable as $$
    select coalesce(schedule_key, ''), coalesce(tenant_id, '') from pgsched._unfinished
    where p_alert_after is not null and job between p_job and p_job
        and scheduled_at <= (select statement_timestamp() - p_alert_after)
        and expected_from <= (select statement_timestamp() - p_alert_after)
    union all
    select * from pgsched._stuck_deferrals(p_job)
    where p_alert_after is null
        and exists (select from pgsched._occurrences where job between p_job and p_job and deferred_attempt is not null)
$$;

create or replace view pgsched.outcomes as
select current_name as job, schedule_key, tenant_id, scheduled_at,
    case when bool_or(run_id is null) then 'unfinished' else min(outcome) end as outcome,
    case when not bool_or(run_id is null) then min(run_id) end as run_id,
    job as first_name
from (
    select job, current_name, schedule_key, tenant_id, scheduled_at, outcome, run_id from pgsched._recorded_outcomes
    where case when tenant_id is null and outcome = 'missed'
               then not pgsched._gap_was_filled(job, schedule_key, scheduled_at) else true end
    union all
    select job, named.current_name, schedule_key, tenant_id, scheduled_at, null, null
    from pgsched._unfinished u left join pgsched._jobs named on named.name = u.job) lanes
group by job, current_name, scheduled_at, tenant_id, schedule_key;
comment on view pgsched.outcomes is 'How each lane did at each instant. Filter by job and scheduled_at.';
comment on column pgsched.outcomes.job is 'The job''s name.';
comment on column pgsched.outcomes.schedule_key is 'The stored schedule''s key, if any.';
comment on column pgsched.outcomes.tenant_id is 'The tenant, if any.';
comment on column pgsched.outcomes.scheduled_at is 'The instant.';
comment on column pgsched.outcomes.outcome is 'unfinished, succeeded, failed, skipped, cancelled or missed.';
comment on column pgsched.outcomes.run_id is 'The row of runs that gives the outcome. Null while it is unfinished.';
comment on column pgsched.outcomes.first_name is 'The job''s first name, which no rename changes.';

create or replace view pgsched.job_status as
with live as materialized (
    select manifest, count(*) as workers from pgsched._workers
    where seen_at + lease > statement_timestamp() group by manifest
), warnings as materialized (
    select jsonb_object_agg(job, to_jsonb(w)) as by_job from (
        select job, string_agg(warning, ' ' order by state, warning) as warning,
            bool_or(state = 'error') as error, bool_or(state = 'missed') as missed,
            bool_or(state = 'held') as held, bool_or(state = 'auto-paused') as auto_paused
        from (select * from pgsched._warnings limit (select null::bigint)) unlimited group by job) w
)
select j.current_name as job, j.definition ->> 'schedule' as schedule, j.enabled,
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
        when facts.warned -> 'held' = 'true' then 'held'
        when facts.paused then 'paused'
        when facts.workers = 0 then 'no worker'
        when facts.warned -> 'auto_paused' = 'true' then 'auto-paused'
        else 'healthy' end as state,
    facts.warned ->> 'warning' as warning,
    j.name as first_name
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
            -- One lane is still unfinished after alert_after, or keeps deferring.
            or (not pause.paused
                and (limits.alert_after is not null
                     or exists (select from pgsched._occurrences where deferred_attempt is not null))
                and pgsched._has_late_lanes(j.name, limits.alert_after))
        ) as overdue,
        (select count(*) from pgsched.failing where first_name between j.name and j.name) as failing,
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
comment on column pgsched.job_status.overdue is 'Two instants in a row, or alert_after, have passed without a success; or one lane is unfinished after alert_after, or keeps deferring.';
comment on column pgsched.job_status.failing is 'Lanes (tenants, stored schedules, or the job itself) whose newest decided instant has failed.';
comment on column pgsched.job_status.workers is 'Live workers that declare it.';
comment on column pgsched.job_status.error is 'Why some of its work cannot be planned.';
comment on column pgsched.job_status.paused is 'Whether the job, or its declared schedule, is paused.';
comment on column pgsched.job_status.in_words is 'The declared schedule as a sentence.';
comment on column pgsched.job_status.per_tenant is 'Whether it fans out to the directory.';
comment on column pgsched.job_status.state is 'The first that holds of disabled, error, failing, overdue, missed, held, paused, no worker, auto-paused and healthy.';
comment on column pgsched.job_status.warning is 'What else a person should know, such as a one-off that did not run.';
comment on column pgsched.job_status.first_name is 'The job''s first name, which no rename changes.';

create or replace view pgsched._reported_gaps as
select j.name as job, coalesce(r.schedule_key, '') as key,
    case when gap.of_one_lane or r.schedule_key is not null then coalesce(r.tenant_id, '') else '' end as tenant,
    coalesce(r.missed_from, r.scheduled_at) as first_at, r.scheduled_at as last_at, run_id
from (
    select run_id, true as of_one_lane from pgsched._recent_gaps where reported_until > statement_timestamp()
    union all
    select run_id, false from pgsched._expired_instants) gap,
lateral (select *, pgsched._all_names(job) as names from pgsched.runs where id = gap.run_id offset 0) r,
lateral (select name from pgsched._jobs where name = r.names[1] and enabled and not paused offset 0) j
where (gap.of_one_lane or r.finished_at > statement_timestamp() - pgsched._reported_for())
    and (select true from pgsched._dismissed where run_id = gap.run_id) is null
    and exists (select from pgsched._schedule_of(j.name, r.schedule_key, r.tenant_id))
    and (select outcome = 'missed' from pgsched._recorded_outcome(j.name, r.schedule_key, r.tenant_id, r.scheduled_at))
    and (r.tenant_id is not null or not pgsched._gap_was_filled(j.name, r.schedule_key, r.scheduled_at))
    and not pgsched._ran_on_time_after(r.names, r.schedule_key, r.tenant_id, r.scheduled_at);

create or replace view pgsched.instants as
select job, scheduled_at,
    count(*) filter (where outcome = 'succeeded') as succeeded,
    count(*) filter (where outcome = 'failed') as failed,
    count(*) filter (where outcome in ('skipped', 'missed', 'cancelled')) as skipped,
    count(*) filter (where outcome = 'unfinished') as unfinished,
    first_name
from pgsched.outcomes
group by job, first_name, scheduled_at;
comment on view pgsched.instants is 'Each instant''s lanes, counted by their outcome. Filter by job and scheduled_at.';
comment on column pgsched.instants.job is 'The job''s name.';
comment on column pgsched.instants.scheduled_at is 'The instant.';
comment on column pgsched.instants.succeeded is 'Lanes that succeeded.';
comment on column pgsched.instants.failed is 'Lanes that failed, and have not been repaired.';
comment on column pgsched.instants.skipped is 'Lanes that were skipped, missed or cancelled.';
comment on column pgsched.instants.unfinished is 'Lanes that are pending, waiting for their lane or for another job, running or still being planned.';
comment on column pgsched.instants.first_name is 'The job''s first name, which no rename changes.';
