-- Records which options differ, when another definition of a job comes into force.
create or replace function pgsched._audit_definition() returns trigger language plpgsql as $$
begin
    perform pgsched._audit('define', new.name, null, null, null, null, jsonb_build_object('changed', (
        select coalesce(jsonb_object_agg(key, jsonb_build_object('from', was.value, 'to', becomes.value)), '{}')
        from jsonb_each(pgsched._options_of(old.definition)) was
        full join jsonb_each(pgsched._options_of(new.definition)) becomes using (key)
        where was.value is distinct from becomes.value)))
    where new.digest <> '';  -- the job is not being forgotten
    return null;
end $$;
