-- Takes due occurrences for one worker, of the jobs that it declares and has not held back.
-- Jobs of a higher priority are served first. Among equals, p_slots are shared evenly, starting after
-- the job p_after. Each of p_reserved goes to one more job, if that is not among p_running.
-- If p_ahead_job alone has due work, and no limit or hold, it gets up to p_ahead more.
-- The jobs in p_cursors are searched from there on.
-- Gives: claimed, the occurrences; last_job, the next p_after; clock, the database's time; wait, the
-- seconds until more falls due; limited, whether work waits for a run of its job to end; rated, whether
-- the worker must call _confirm_starts; ahead, how many of the claimed have no slot yet; cursors, the next
-- p_cursors; search_seconds, how long it took to find the due jobs.
-- Locks: the rows it returns, and the counts of the jobs among them that have limits; never waits.
-- Keeps true: each claim gets a new token, so an earlier holder can no longer write. A worker gets
-- nothing that needs newer code than p_code_version.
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
