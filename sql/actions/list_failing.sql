-- The failing lanes of a job, or of one of its tenants. Locks: nothing.
select run_id, schedule_key, tenant_id, scheduled_at from pgsched.failing
where job = $job::text and ($tenant_id::text is null or tenant_id = $tenant_id::text)
