-- Ends, as of now, the lanes of locked schedules that would otherwise wait too long: one whose
-- occurrence went without its trigger firing, and one that ended under a clock since set back.
-- Locks: the rows it changes.
update pgsched._from_end_lanes l set ended_at = $now::timestamptz, overdue_at = null
where schedule_id = any ($ids::bigint[]) and case
    when ended_at is null then (
        select true from pgsched._lane_occurrences(l.job, l.key, l.tenant, l.scheduled_at) limit 1) is null
    else ended_at > $now::timestamptz + pgsched._clock_tolerance() end
