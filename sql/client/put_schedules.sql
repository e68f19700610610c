-- See the function, which says what it locks.
select pgsched._put_schedules($job::text, $items::text::jsonb) as changed
