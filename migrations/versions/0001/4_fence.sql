-- What a handler writes, usually inside its own transaction. None of it writes a lane's row, so
-- a transaction that stays open holds up no batch. Each refusal is an error, so that the
-- transaction cannot commit even if the handler swallows it.

-- Locks: the occurrence, FOR KEY SHARE, which stops a takeover until the transaction ends. Under
-- REPEATABLE READ, a takeover since the snapshot changed the key, and gives 40001.
create function pgsched._hold(p_id bigint, p_token integer) returns pgsched._occurrences
language plpgsql set enable_seqscan = off set jit = off as $$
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

-- Keeps true: one success an attempt, and one a period, commit with the caller's writes.
create function pgsched._complete(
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

create function pgsched._save_progress(p_id bigint, p_token integer, p_value jsonb) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
begin
    perform pgsched._hold(p_id, p_token);
    delete from pgsched._progress where ctid = any (array(
        select ctid from pgsched._progress where occurrence_id = p_id for update skip locked));
    insert into pgsched._progress (occurrence_id, value) values (p_id, p_value);
end $$;
