-- Whether a job has runs in a period that are not under its first name, or a worker that may add
-- some. A worker of schema 1 does not see those, and would run their instants again.
create or replace function pgsched._ran_under_later_name(p_job text, p_since timestamptz, p_until timestamptz)
returns boolean language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return exists (
        select from pgsched._names n
        where n.job = p_job and n.name <> p_job and (
            select true from pgsched.runs
            where job = n.name and scheduled_at >= p_since and scheduled_at < p_until limit 1))
        or exists (select from pgsched._worker_names n join pgsched._workers w on w.id = n.worker where n.job = p_job);
end $$;
