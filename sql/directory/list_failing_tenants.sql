-- The next $most failing lanes of a manifest's per-tenant jobs, after a lane. One whose own stored
-- schedule will fire again stays failing, listed or not, so it is not among them. Locks: nothing.
select job, key, tenant from pgsched._failing f
where (job, key, tenant) > ($job::text, $key::text, $tenant::text) and tenant <> ''
    and (select true from pgsched._manifests m where manifest = $manifest::text and m.job = f.job)
    and (select per_tenant from pgsched._jobs where name = f.job)
    and (select true from pgsched._schedules s
         where s.job = f.job and s.tenant_id = f.tenant and s.key = f.key and s.removed is null
             and s.wake_at is not null) is null
order by job, key, tenant limit $most::integer
