-- Gives a skipped-done row to each lane whose instant succeeded early, under a wrong clock. That
-- keeps the job from being overdue. A lane that failed gets none, so its failure stands.
-- Locks: the rows it writes.
insert into pgsched.runs (job, schedule_key, tenant_id, scheduled_at, origin, time_zone, outcome, error)
select job, nullif(key, ''), nullif(tenant, ''), scheduled_at, origin, time_zone, 'skipped-done',
    'It ran early, while the database''s clock was ahead.'
from ({{lanes}} offset 0) l
where pgsched._early_outcome(job, key, tenant, scheduled_at) = 'succeeded'
returning id
