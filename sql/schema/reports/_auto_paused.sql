-- The lanes that pause_after_failures has paused, and nobody has resumed. A lane that a person has
-- paused too keeps its reason when only the first pause is lifted.
create or replace view pgsched._auto_paused as
select job, key as schedule_key, tenant_id, pause_reason as reason from pgsched._schedules
where pause_reason is not null and paused and removed is null and 'failures' = any (paused_by)
union all
select job, nullif(key, ''), tenant, reason from pgsched._paused_tenants
where reason is not null and resumed_at is null and 'failures' = any (paused_by);
