-- Whether the planner should take the schedule "s" now.
-- With $ahead it leaves out those whose lane is busy, as it may be free by their instant.
-- With $own_zones it takes only those of one tenant, in that tenant's zone or calendar.
-- $due_after, $not_job and $not_tenant are a Selection of order.py.
-- A schedule that is stored again is not planned until its removal has been carried out, which would
-- cancel its new occurrences.
wake_at <= coalesce($now::timestamptz, statement_timestamp()) and needs_version <= $code_version::integer
and wake_at > coalesce($due_after::timestamptz, '-infinity')
and ($not_job::text is null or s.job <> $not_job::text or s.tenant_id is distinct from $not_tenant::text)
and (select true from pgsched._manifests m where manifest = $manifest::text and m.job = s.job)
and (s.key is null or s.job <> all (array(
    select distinct job from pgsched._requests where done_at is null and kind = 'unschedule')))
and (not $own_zones::boolean or (s.tenant_id is not null and 'tenant' in (
    s.timing ->> 'time_zone', s.timing ->> 'calendar')))
and (not $ahead::boolean or (
    select true from pgsched._occurrences o
    where o.job = s.job and o.key = coalesce(s.key, '') and o.tenant = coalesce(s.tenant_id, '')
        and state <> 'waiting' and exclusive limit 1) is null)
