-- Some failures by their error, the largest group first. Only the first $described groups have their
-- text: the error itself if all share it, or else what they have in common. Locks: nothing.
select error_group as id, error_code as code, run_ids,
    case when row_number() over (order by cardinality(run_ids) desc, error, error_group) <= $described::integer
         then error end as error
from (
    select error_group, min(error_code) as error_code,
        case when min(error) = max(error) then min(error) else min(pattern) end as error,
        array_agg(run_id order by tenant_id, schedule_key) as run_ids
    from ({{failures}}) failures group by error_group) groups
order by cardinality(run_ids) desc, groups.error, error_group
