-- Keeps true: workers of schema 1 do not find a schedule whose timing they cannot read, nor one that
-- still owes instants of such a timing.
create or replace function pgsched._guard_schedule() returns trigger language plpgsql as $$
declare
    fans_out boolean := coalesce(new.fans_out, new.guarded_fans_out);
    readable jsonb;
begin
    if new.earlier is not null then
        select coalesce(jsonb_agg(span order by place), '[]') into readable
        from jsonb_array_elements(new.earlier) with ordinality earlier (span, place)
        where pgsched._timing_needs((span ->> 'timing')::jsonb) = 1;
    end if;
    new.needs_version := pgsched._timing_needs(new.timing);
    if new.needs_version = 1 and new.earlier <> readable then
        if new.key is null and not exists (
            select from pgsched._workers w join pgsched._manifests m using (manifest)
            where m.job = new.job and m.code_version > 1)
        then
            -- A rollback. The restored timing answers for all the time since the checkpoint.
            new.earlier := nullif(readable, '[]');
        else
            new.needs_version := 2;
        end if;
    end if;
    new.fans_out := case when new.needs_version = 1 then fans_out end;
    new.guarded_fans_out := case when new.needs_version > 1 then fans_out end;
    return new;
end $$;
