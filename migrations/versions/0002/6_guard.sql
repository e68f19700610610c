create trigger guard_job before insert or update of definition on pgsched._jobs
for each row execute function pgsched._guard_job();

-- Named to run after "retime", which may add to the column "earlier".
create trigger then_guard_schedule before insert or update on pgsched._schedules for each row
when (new.needs_version > 1 or pgsched._timing_needs(new.timing) > 1)
execute function pgsched._guard_schedule();

create trigger guard_manifests after insert or update of definition on pgsched._jobs
for each statement execute function pgsched._guard_manifests();
create trigger guard_manifests after insert or delete or update of manifest on pgsched._workers
for each statement execute function pgsched._guard_manifests();
