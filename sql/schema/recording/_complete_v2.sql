-- Records a run's success in the caller's transaction.
-- Keeps true: at most one success for an attempt, and one for a period, and both commit with the
-- caller's writes. Every refusal is PS001, after which the worker may start the run again.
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
