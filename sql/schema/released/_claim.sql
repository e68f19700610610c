-- The claim as workers of schema 1 call it. They read a last row with no id as the next p_after
-- (job), the database's clock (scheduled_at), and the milliseconds until more is due (attempt).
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
