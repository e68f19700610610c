-- Records an action in the caller's transaction. Nulls in p_details are left out.
-- As in the history, a job has the name that it had then. A p_key of '' means the declared schedule.
-- Locks: nothing.
create or replace function pgsched._audit(
    p_action text, p_job text, p_key text, p_tenant text, p_by text, p_reason text,
    p_details jsonb default '{}', p_request bigint default null
) returns void language plpgsql as $$
declare
    -- Not current_user: inside a user's own security definer function, that is its owner.
    connected text := coalesce(nullif(current_setting('role'), 'none'), session_user);
begin
    insert into pgsched.audit (actor, action, job, schedule_key, tenant_id, reason, details, request_id, database_role)
    select coalesce(pgsched._audit_text(p_by, 'by', 200), connected), p_action,
        pgsched._current_name(p_job), nullif(p_key, ''), p_tenant,
        pgsched._audit_text(p_reason, 'reason', 2000), coalesce(jsonb_object_agg(key, value), '{}'), p_request, connected
    from jsonb_each(coalesce(p_details, '{}') || jsonb_build_object('declared', nullif(p_key = '', false)))
    where value <> 'null';
end $$;
