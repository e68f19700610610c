-- A name resumes all that its filter selects. A pattern lifts only the pause made with that pattern.
create or replace function pgsched.resume(job text, key text default null, tenant_id text default null)
returns bigint language plpgsql as $$
begin
    return (
        select sum(pgsched._resume(each_job, key, tenant_id,
            case when pgsched._is_pattern(job) then pgsched._pause_filter(job, key, tenant_id) end, null))
        from unnest(pgsched._jobs_named(job, key, tenant_id)) each_job);
end $$;
