create or replace view pgsched.run_logs as
select r.id as run_id, to_timestamp((entry ->> 0)::float8) as at, entry ->> 1 as level, entry ->> 2 as logger,
    entry ->> 3 as message, l.dropped + line as line
from pgsched.runs r
join pgsched._run_logs l on (l.occurrence_id, l.attempt) = (r.occurrence_id, r.attempt)
    and l.tenant_id is not distinct from r.tenant_id
cross join jsonb_array_elements(l.lines) with ordinality as kept (entry, line);

comment on view pgsched.run_logs is 'The last lines that each run logged, for jobs with keep_logs.';
comment on column pgsched.run_logs.run_id is 'The id in pgsched.runs.';
comment on column pgsched.run_logs.at is 'When it was logged, by the database''s clock.';
comment on column pgsched.run_logs.level is 'Such as INFO or ERROR.';
comment on column pgsched.run_logs.logger is 'The name of the Python logger.';
comment on column pgsched.run_logs.message is 'The text, with the traceback if one was logged.';
comment on column pgsched.run_logs.line is 'Its place among all the lines that the run logged, from 1. Only the last are kept.';
