-- Locks: nothing.
select w.*, (select count(*) from pgsched._occurrences where state = 'running' and worker = w.id) as running
from pgsched.workers w order by started_at
