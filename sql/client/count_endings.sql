-- How the occurrences of some requests finally ended, with one reason of each kind. Locks: nothing.
select outcome, count(*) as runs, min(error) as reason
from pgsched.runs where request_id = any ($ids::bigint[]) and not will_retry
group by outcome order by outcome
