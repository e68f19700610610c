-- A confirmation that has been answered, or can still be. Locks: that row.
-- Keeps true: of two clicks, the second waits for the first, and then sees its answer.
select ids, basis, answer, request_id from pgsched._confirmations
where id = $id::uuid and job = (select pgsched._first_name($job::text)) and action = $action::text
    and (answer is not null or created_at > clock_timestamp() - $lifetime::interval)
for update
