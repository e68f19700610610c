-- What some rows of a table hold of a tenant. "left_in" is the first job in which the id has to
-- stay. Locks: nothing.
select count(*) filter (where {{owned}}) as owned, count(*) filter (where {{to_blank}}) as to_blank,
    min({{job}}) filter (where {{to_leave}}) as left_in, count(*) filter (where {{lookalike}}) as lookalikes
from {{table}} where {{within}}
