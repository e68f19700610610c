-- For the metrics: what could start now and has no worker yet, each job's last success, and
-- whether it is overdue.
-- Locks: nothing.
with overdue as materialized (select first_name from pgsched.job_status where overdue)
select pgsched._current_name(job) as job, (select ready from pgsched.backlog b where b.first_name = m.job) as backlog,
    (select extract(epoch from max(success_at))::float8 from pgsched._marks k where k.job = m.job) as success,
    m.job in (select first_name from overdue) as overdue
from pgsched._manifests m where manifest = $manifest::text
