-- Says why erasures cannot go on for now. Locks: their requests; never waits.
update pgsched._requests set error = $error::text where id = any (array(
    select id from pgsched._requests where id = any ($requests::bigint[]) and done_at is null
    for update skip locked))
