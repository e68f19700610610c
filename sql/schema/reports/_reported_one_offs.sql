-- The one-offs that did not run and still need a person: not yet a day old, removed or dismissed.
create or replace view pgsched._reported_one_offs as
select job, key, tenant, scheduled_at, run_id from pgsched._unrun_one_offs u
where reported_until > statement_timestamp()
    and (select removed is null and timing is not null from pgsched._schedules where id = u.schedule_id)
    and (select true from pgsched._dismissed where run_id = u.run_id) is null;
