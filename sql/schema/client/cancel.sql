-- Each job of a pattern gets a request of its own. This gives the last one's id.
create or replace function pgsched.cancel(job text, key text default null, tenant_id text default null)
returns bigint language plpgsql as $$
begin
    return (
        select max(pgsched._request('cancel', each_job, key, tenant_id))
        from unnest(pgsched._jobs_named(job, key, tenant_id)) each_job);
end $$;
