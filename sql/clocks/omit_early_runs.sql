-- The lanes whose instant has not started, and has no occurrence, from before the clock was set back.
-- An occurrence that has not started can be left only just after the repair: see _repair_clock.
-- A full join can only hash or merge, so no stale estimate makes this quadratic.
select l.* from ({{lanes}}) l
full join (
    select job, key, tenant, scheduled_at, true as live from pgsched._occurrences
    where state = 'running' and job = any ($rewound_jobs::text[])
    union all
    select job, key, tenant, scheduled_at, true from pgsched._occurrences
    where (state = 'pending' or state = 'waiting') and job = any ($rewound_jobs::text[]) and (
        select not repaired or resume_from > statement_timestamp() - interval '2 hours'
        from pgsched._clock_correction)
) o on (o.job, o.key, o.tenant, o.scheduled_at) = (l.job, l.key, l.tenant, l.scheduled_at)
where o.live is null and pgsched._early_outcome(l.job, l.key, l.tenant, l.scheduled_at) is null
order by l.scheduled_at
