-- For the metrics: what could start now and has no worker yet, and each job's last success.
-- Locks: nothing.
select pgsched._current_name(job) as job, (select ready from pgsched.backlog b where b.first_name = m.job) as backlog,
    (select extract(epoch from max(success_at))::float8 from pgsched._marks k where k.job = m.job) as success
from pgsched._manifests m where manifest = $manifest::text
