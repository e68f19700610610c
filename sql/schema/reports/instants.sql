create or replace view pgsched.instants as
select job, scheduled_at,
    count(*) filter (where outcome = 'succeeded') as succeeded,
    count(*) filter (where outcome = 'failed') as failed,
    count(*) filter (where outcome in ('skipped', 'missed', 'cancelled')) as skipped,
    count(*) filter (where outcome = 'unfinished') as unfinished,
    first_name
from pgsched.outcomes
group by job, first_name, scheduled_at;

comment on view pgsched.instants is 'Each instant''s lanes, counted by their outcome. Filter by job and scheduled_at.';
comment on column pgsched.instants.job is 'The job''s name.';
comment on column pgsched.instants.scheduled_at is 'The instant.';
comment on column pgsched.instants.succeeded is 'Lanes that succeeded.';
comment on column pgsched.instants.failed is 'Lanes that failed, and have not been repaired.';
comment on column pgsched.instants.skipped is 'Lanes that were skipped, missed or cancelled.';
comment on column pgsched.instants.unfinished is 'Lanes that are pending, waiting for their lane or for another job, running or still being planned.';
comment on column pgsched.instants.first_name is 'The job''s first name, which no rename changes.';
