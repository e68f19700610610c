-- A job's due occurrences, oldest first, except those of tenants that have a run of it under way.
create or replace function pgsched._due_for_idle_tenants(p_job text, p_moment timestamptz)
returns table (tid tid, id bigint, crashes integer) language sql stable as $$
    select ctid, id, crashes from pgsched._occurrences
    where state = 'pending' and job = p_job and run_at <= p_moment and tenant not in (
        select tenant from pgsched._occurrences where state = 'running' and job = p_job and tenant <> '')
    order by run_at
$$;
