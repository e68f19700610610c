-- The history of one lane of a stored schedule, between two instants. "offset 0" and the order
-- keep PostgreSQL from choosing an index that would read all the job's lanes.
create or replace function pgsched._keyed_runs(
    p_job text, p_key text, p_tenant text, p_since timestamptz, p_until timestamptz
) returns setof pgsched.runs language sql stable as $$
    (select * from pgsched.runs
     where job = any (pgsched._all_names(p_job)) and schedule_key = p_key and tenant_id = p_tenant
         and scheduled_at between p_since and p_until offset 0)
    union all
    select r.* from unnest(pgsched._all_names(p_job)) each_name, lateral (
        select * from pgsched.runs
        where job = each_name and schedule_key = p_key and tenant_id is null
            and scheduled_at between p_since and p_until order by tenant_id, scheduled_at offset 0) r
    where p_tenant is null
$$;
