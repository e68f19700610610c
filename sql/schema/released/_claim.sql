-- The claim as workers of schema 1 call it. They read a last row with no id as the next p_after
-- (job), the database's clock (scheduled_at), and the milliseconds until more is due (attempt).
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
