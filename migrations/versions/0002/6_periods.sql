create trigger guard_request before insert or update of needs_version, retry_at on pgsched._requests
for each row when (new.needs_version > 1) execute function pgsched._guard_request();

-- Newer workers always give shares_period for a run that they start themselves.
create trigger guard_local_run before insert on pgsched._occurrences
for each row when (new.state = 'running' and new.shares_period is null)
execute function pgsched._guard_local_run();
