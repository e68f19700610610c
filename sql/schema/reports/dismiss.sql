-- Stops reporting what is failing, was missed or was reopened, and leaves the history as it is. A
-- null filter means all. Returns how many lanes it dismissed.
-- Locks: the rows it adds to _dismissed, which no worker waits for; and the reopened periods.
create or replace function pgsched.dismiss(
    job text, key text default null, tenant_id text default null, "by" text default null, reason text default null
) returns bigint language plpgsql set plan_cache_mode = force_custom_plan as $$
#variable_conflict use_variable
declare
    lanes bigint;
begin
    job := pgsched._first_name(job);
    perform pgsched._check(job, key, tenant_id, null);
    with problems as (
        select f.first_name as job, coalesce(f.schedule_key, '') as key, coalesce(f.tenant_id, '') as tenant, f.run_id
        from pgsched.failing f
        union all
        select o.job, o.key, o.tenant, o.run_id from pgsched._reported_one_offs o
        union all
        select g.job, g.key, g.tenant, g.run_id from pgsched._reported_gaps g
    ), chosen as (
        select * from problems p
        where p.job = job and (key is null or p.key = key) and (tenant_id is null or p.tenant = tenant_id)
    ), dismissed as (
        insert into pgsched._dismissed
        select run_id from chosen
        union
        select run_id from pgsched._expired_instants e where e.job = job and key is null and tenant_id is null
        order by 1
        on conflict do nothing
    ), left_open as (
        update pgsched._periods p set reopened_at = null
        where p.job = job and p.is_open and p.reopened_at is not null
            and (key is null or p.key = key) and (tenant_id is null or p.tenant = tenant_id)
        returning p.key, p.tenant
    )
    select count(*) into lanes from (select c.key, c.tenant from chosen c union table left_open) each_lane;
    perform pgsched._audit('dismiss', job, key, tenant_id, "by", reason, jsonb_build_object('count', lanes));
    return lanes;
end $$;
