-- Ends the given waits, which are locked, with a row each in the history. Gives those rows' ids.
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
