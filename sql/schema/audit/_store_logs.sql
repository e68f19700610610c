-- Stores what some attempts logged. Locks: the rows it adds. It gives up soon, as results wait for it.
-- Keeps true: no logs are stored for a run that retention or an erasure has already removed. Under
-- keep_logs="failed" none are for a success, which after complete(on=) only the database knows of.
create or replace function pgsched._store_logs(p_logs jsonb) returns void language plpgsql
set enable_seqscan = off set jit = off set lock_timeout = '100ms' as $$
begin
    insert into pgsched._run_logs (occurrence_id, attempt, job, tenant_id, dropped, lines)
    select l.occurrence_id, l.attempt, l.job, l.tenant_id, l.dropped, l.lines
    from jsonb_to_recordset(p_logs) as l (
        occurrence_id bigint, attempt integer, job text, tenant_id text, only_if_failed boolean,
        dropped bigint, lines jsonb)
    where coalesce(
        (select r.tenant_id is not distinct from l.tenant_id and (r.outcome = 'failed' or not l.only_if_failed)
         from pgsched.runs r where (r.occurrence_id, r.attempt) = (l.occurrence_id, l.attempt)),
        (select true from pgsched._occurrences where id = l.occurrence_id limit 1))
    on conflict do nothing;
end $$;
