-- The unschedule requests that are still to be applied: for each job, the object that _covering takes.
create or replace function pgsched._open_unschedules() returns jsonb language plpgsql stable set jit = off as $$
begin
    return (
        select jsonb_object_agg(job, stops) from (
            select job, jsonb_object_agg(pgsched._filter(key, tenant_id), id) as stops
            from pgsched._requests where done_at is null and kind = 'unschedule' group by job) each_job);
end $$;
