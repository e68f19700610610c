-- For waits that stay skipped, but perhaps now because their tenant raised Skip. They write no new row
-- of the history, so this wakes the jobs that follow theirs. Locks: nothing.
insert into pgsched._upstream_endings (job, scheduled_at, tenants, mends)
select job, scheduled_at, array_agg(tenant), true from pgsched._waits w
where id = any ($ids::bigint[]) and key = '' and upstream_tenant = tenant and tenant <> ''
    and exists (select from pgsched._waits where upstream = w.job)
group by job, scheduled_at
