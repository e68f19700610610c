-- A job's definition as one flat object of its options. The schedule's expression stands for its kind,
-- and a digest for the schema of its arguments.
create or replace function pgsched._options_of(definition jsonb) returns jsonb language sql immutable
return jsonb_strip_nulls(
    coalesce(nullif(definition -> 'policy', 'null'), '{}') || coalesce(nullif(definition -> 'running', 'null'), '{}')
    || (coalesce(nullif(definition -> 'timing', 'null'), '{}') - '{cron,every,at}'::text[])
    || jsonb_build_object('schedule', definition -> 'schedule', 'tenants', definition -> 'directory',
        'name', definition -> 'name', 'args_schema', left(md5(definition ->> 'args_schema'), 8)));
