-- Keeps true: a job's needs_version follows its definition in force, whichever worker wrote that.
create or replace function pgsched._guard_job() returns trigger language plpgsql as $$
begin
    new.needs_version := greatest(
        pgsched._timing_needs(new.definition -> 'timing'),
        -- A worker of schema 1 ignores keep_logs, which does no harm.
        pgsched._options_need(new.definition -> 'running', '{timeout,retry,isolation,at_startup,keep_logs}'),
        pgsched._options_need(new.definition -> 'policy', array[
            'enabled', 'per_tenant', 'time_zone', 'overlap', 'missed', 'on_crash', 'once_per',
            'single_instance', 'concurrency', 'jitter', 'late_after', 'expires_after', 'alert_after',
            'min_interval', 'retention',
            'calendars']  -- counts only for a timing that names a calendar, which has its own guard
        ));
    return new;
end $$;
