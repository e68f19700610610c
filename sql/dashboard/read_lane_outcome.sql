-- What the history says of one lane at one instant. Locks: nothing.
select lane.* from (select pgsched._first_name($job::text) as first_name offset 0) named, lateral (
    select * from pgsched._recorded_outcome(named.first_name, $key::text, $tenant_id::text, $at::timestamptz)
    offset 0) lane
