-- Records up to $most waits that are past their expires_after as missed. Locks: those; never waits.
select id from pgsched._drop_waits(array(
    select id from pgsched._waits where expires_at < coalesce($now::timestamptz, statement_timestamp())
    order by expires_at limit $most::integer for update skip locked), 'missed', $reason::text) id
