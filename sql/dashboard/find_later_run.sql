-- Whether the run "r" was followed by another of its lane and instant. A null cannot be matched
-- with "=", so each shape of lane has its own index probe.
case when r.schedule_key is null and r.tenant_id is null then (
        select true from pgsched.runs l where l.job = r.job and l.scheduled_at = r.scheduled_at
            and l.tenant_id is null and l.schedule_key is null and l.id + 0 > r.id limit 1)
    when r.schedule_key is null then (
        select true from pgsched.runs l where l.job = r.job and l.scheduled_at = r.scheduled_at
            and l.tenant_id = r.tenant_id and l.schedule_key is null and l.id + 0 > r.id limit 1)
    when r.tenant_id is null then (
        select true from pgsched.runs l where l.job = r.job and l.scheduled_at = r.scheduled_at
            and l.tenant_id is null and l.schedule_key = r.schedule_key and l.id + 0 > r.id limit 1)
    else (
        select true from pgsched.runs l where l.job = r.job and l.scheduled_at = r.scheduled_at
            and l.tenant_id = r.tenant_id and l.schedule_key = r.schedule_key and l.id + 0 > r.id limit 1)
end is not null
