-- An occurrence that has crashed three workers gets one more start. A worker runs only one such
-- occurrence at a time, so that one bad handler cannot take the others down with it. This gives the
-- one that it may start, if any. It is inlined into the claim.
create or replace function pgsched._last_chance(p_worker text, p_jobs text[], p_now timestamptz)
returns table (id bigint) language sql stable as $$
    select case when bool_or(worker = p_worker) then null else min(id) filter (
        where worker is null and run_at <= p_now and job = any (p_jobs)) end
    from pgsched._occurrences where crashes >= 3
$$;
