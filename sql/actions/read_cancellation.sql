-- How many runs a cancellation has reached, once it has ended and no page is left. Locks: nothing.
select case when not exists (select from pgsched._pages where job = r.job) then planned end as reached
from pgsched._requests r where id = $id::bigint
