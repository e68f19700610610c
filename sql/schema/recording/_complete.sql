-- Keeps true: one success an attempt, and one a period, commit with the caller's writes.
create or replace function pgsched._complete(
    p_id bigint, p_token integer, p_start float8, p_correlation_id text, p_trace_id text, p_period text
) returns void language plpgsql as $$
declare
    o pgsched._occurrences := pgsched._hold(p_id, p_token);
    started timestamptz := to_timestamp(p_start);
    finished timestamptz := greatest(clock_timestamp(), started);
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
    raise exception 'This run is already complete. Roll back the transaction.' using errcode = 'PS001';
end $$;
