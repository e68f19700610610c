-- The unfinished work of some jobs, by instant and state. Locks: nothing.
select job, scheduled_at, state, count(*) as lanes from pgsched._unfinished
where job = any ($jobs::text[])
group by job, scheduled_at, state
