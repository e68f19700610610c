-- What is new is granted like what was there, whoever migrates and however the grants were made.
-- Released workers need this too: the functions that they call now use the new tables.
do $$
declare
    step text;
begin
    for step in
        select format('grant %s on %s to %s', privilege_type, new.oid::regclass,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_class new
        join pg_class model on model.oid = case
            when new.relname = 'audit' then 'pgsched._requests'::regclass  -- whoever may ask must write it
            when new.relname = 'run_logs' then 'pgsched.runs'::regclass  -- it is as private as tracebacks
            when new.relkind = 'r' then 'pgsched._occurrences'::regclass
            when new.relkind = 'v' then 'pgsched.instants'::regclass
            when new.relkind = 'S' then 'pgsched._occurrence_ids'::regclass end
        cross join aclexplode(coalesce(model.relacl, acldefault(
            case model.relkind when 'S' then 's' else 'r' end::"char", model.relowner)))
        where new.relnamespace = 'pgsched'::regnamespace and new.relname not in (
            '_alembic_version', '_changes', '_definitions', '_failing', '_jobs', '_manifests', '_marks',
            '_occurrence_ids', '_occurrences', '_paused_tenants', '_periods', '_progress',
            '_progress_id_seq', '_requests', '_requests_id_seq', '_schedules', '_schedules_id_seq',
            '_schema', '_workers', 'failing', 'instants', 'job_status', 'occurrences', 'paused_tenants',
            'runs', 'runs_id_seq', 'schedules', 'tenants', 'workers')
    loop
        execute step;
    end loop;
end $$;
