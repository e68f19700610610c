-- Keeps true: _marks and _failing follow the history, whichever statement wrote it.
-- Locks: the _failing rows of the lanes written, except from a user's transaction.
create or replace function pgsched._follow_runs() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    any_failed boolean;
    any_failing boolean;
begin
    with by_job as (
        select job, max(finished_at) as last_at,
            (array_agg(outcome order by id desc))[1] as last_outcome,
            max(finished_at) filter (where outcome = 'succeeded') as success_at,
            max(finished_at) filter (where outcome in ('succeeded', 'skipped-done')) as satisfied_at,
            bool_or(outcome = 'failed') as failed
        from written group by job
    ), marked as (
        insert into pgsched._marks
        select job, last_at, last_outcome, success_at, satisfied_at from by_job
    )
    select bool_or(failed), bool_or((select true from pgsched._failing f where f.job = j.job limit 1))
    into any_failed, any_failing from by_job j;

    if any_failed then
        insert into pgsched._failing
        select job, coalesce(schedule_key, ''), coalesce(tenant_id, ''), max(id) from written
        -- A mistyped tenant in a manual run is no lane that could ever recover.
        where outcome = 'failed' and (error_code, origin) is distinct from ('INVALID_TENANT', 'manual')
        group by 1, 2, 3 order by 1, 2, 3
        on conflict (job, key, tenant) do update set run_id = excluded.run_id;
    end if;
    if any_failed or any_failing then
        delete from pgsched._failing where ctid = any (array(
            select f.ctid from written w, lateral (
                select ctid from pgsched._failing
                where job = w.job and key = coalesce(w.schedule_key, '')
                    and tenant = coalesce(w.tenant_id, '') and run_id < w.id
                for update skip locked) f
            where w.outcome in ('succeeded', 'skipped-done') and not w.in_transaction));
    end if;
    return null;
end $$;
