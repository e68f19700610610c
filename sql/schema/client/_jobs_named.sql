-- The first name of the job of that name, or of each that a pattern matches by any of its names. In a
-- pattern, * stands for any text and ? for one character.
-- It refuses a wrong filter, and a pattern that matches nothing.
create or replace function pgsched._jobs_named(p_job text, p_key text, p_tenant text) returns text[]
language plpgsql as $$
declare
    jobs text[] := array[pgsched._first_name(p_job)];
begin
    if pgsched._is_pattern(p_job) then
        jobs := array(
            select name from pgsched._jobs
            where not forgotten and translate(p_job, '%_' || chr(92), '') = p_job
                and exists (
                    select from unnest(pgsched._all_names(name)) each_name
                    where each_name like translate(lower(trim(p_job)), '*?', '%_'))
            order by name);
        if cardinality(jobs) = 0 then
            raise exception 'The pattern "%" matches no job. See their names with: pgsched jobs', p_job
                using errcode = 'PS002';
        end if;
    end if;
    perform pgsched._check(jobs[1], p_key, p_tenant, null);
    return jobs;
end $$;
