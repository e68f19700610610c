-- One row if the occurrence is still held under this token, and none after a takeover.
-- Locks: nothing.
select id from pgsched._occurrences where id = $id::bigint and token = $token::integer
