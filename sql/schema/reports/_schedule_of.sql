-- The schedule that a lane belongs to, if it has one: the tenant's own, or else one that fans out.
-- A one-off fires between "earliest" and "latest".
create or replace function pgsched._schedule_of(p_job text, p_key text, p_tenant text)
returns table (id bigint, earliest timestamptz, latest timestamptz) language sql stable as $$
    select id, (pgsched._one_off_range(timing)).* from (
        select id, timing from pgsched._schedules
        where job = p_job and tenant_id = p_tenant and key = p_key and removed is null
        union all
        select id, timing from pgsched._schedules
        where job = p_job and tenant_id is null and key = p_key and removed is null
        union all
        select id, timing from pgsched._schedules
        where job = p_job and tenant_id is null and key is null and p_key is null) candidates
    limit 1
$$;
