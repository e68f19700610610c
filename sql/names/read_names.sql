-- Every name of each renamed job, and with $all_jobs the other jobs too. A job is vacant if it has
-- been forgotten, and has no period or occurrence that another job of its name could repeat.
-- Locks: nothing.
select n.name, n.job, true as is_renamed, j.current_name, false as is_vacant
from pgsched._names n left join pgsched._jobs j on j.name = n.job
union all
select name, name, false, name, case when forgotten then coalesce(
    (select false from pgsched._periods where job = j.name order by job limit 1),
    (select false from pgsched._unfinished where job = j.name limit 1), true) else false end
from pgsched._jobs j where $all_jobs::boolean and name not in (select name from pgsched._names)
