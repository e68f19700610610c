-- See the function, which says what it locks.
select pgsched.forget($job::text)::text as answer
