-- job_status finds the lanes that pause_after_failures has paused, without reading the others.
create index _schedules_auto_paused on pgsched._schedules (job) where pause_reason is not null;
create index _paused_tenants_auto_paused on pgsched._paused_tenants (job)
    where reason is not null and resumed_at is null;
