-- For the metrics: what is due and has no worker yet, and each job's last success. Locks: nothing.
select job,
    (select count(*) from pgsched._occurrences o
     where state = 'pending' and o.job = m.job and run_at <= statement_timestamp()) as backlog,
    (select extract(epoch from max(success_at))::float8 from pgsched._marks k where k.job = m.job) as success
from pgsched._manifests m where manifest = $manifest::text
