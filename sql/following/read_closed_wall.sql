-- Whether a follower's declared schedule, which is locked, takes rounds, and how far it has come.
select not $per_tenant::boolean or pgsched._runs_once_a_round(job) as in_rounds, closed_wall,
    coalesce(closed_wall_as_of = checkpoint, false) as unbroken
from pgsched._schedules where id = $id::bigint
