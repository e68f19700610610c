-- Takes the oldest open question about a job of a manifest. Locks: that question; never waits.
select id, job, question::text, (select policy from pgsched._jobs where name = q.job) as policy,
    statement_timestamp() as now
from pgsched._questions q
where answer is null and (select true from pgsched._manifests m where manifest = $manifest::text and m.job = q.job)
order by id limit 1 for update skip locked
