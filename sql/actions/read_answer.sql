-- What a confirmation led to, if it has been confirmed. Locks: nothing.
select answer, request_id, pgsched._current_name(job) as job from pgsched._confirmations
where id = $id::uuid and answer is not null
