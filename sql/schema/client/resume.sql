-- A name resumes all that its filter selects. A pattern lifts only the pause made with that pattern.
create or replace function pgsched.resume(
    job text, key text default null, tenant_id text default null, "by" text default null, reason text default null
) returns bigint language plpgsql as $$
declare
    each_job text;
    resumed bigint;
    total bigint := 0;
begin
    foreach each_job in array pgsched._jobs_named(job, key, tenant_id) loop
        resumed := pgsched._resume(each_job, key, tenant_id,
            case when pgsched._is_pattern(job) then pgsched._pause_filter(job, key, tenant_id) end, null);
        perform pgsched._audit('resume', each_job, key, tenant_id, "by", reason,
            jsonb_build_object('count', resumed, 'pattern', nullif(job, each_job)));
        total := total + resumed;
    end loop;
    return total;
end $$;
