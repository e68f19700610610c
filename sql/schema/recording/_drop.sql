-- Ends the given occurrences, which are locked and not running, with a row each in the history.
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
