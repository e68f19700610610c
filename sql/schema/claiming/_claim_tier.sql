-- One pass of _claim_v2, over the jobs whose priority is p_priority, or with null over all.
-- Call it with sequential scans off.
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
