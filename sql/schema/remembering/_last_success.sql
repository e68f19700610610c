-- A lane's newest success before an instant, or nulls. Locks: nothing.
-- The history is searched only where _remembered cannot know: before the job began to remember,
-- and for an instant that is no later than the remembered one, as in a backfill.
create or replace function pgsched._last_success(
    p_job text, p_key text, p_tenant text, p_at timestamptz, out scheduled_at timestamptz, out result jsonb
) language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
    unknown_before timestamptz := p_at;
    recorded pgsched.runs;
begin
    select m.scheduled_at, m.result into scheduled_at, result from pgsched._remembered m
    where (m.job, m.key, m.tenant) = (p_job, coalesce(p_key, ''), coalesce(p_tenant, ''))
    order by pgsched._instant_order(m.scheduled_at) desc, m.run_id desc limit 1;
    if scheduled_at >= p_at then
        scheduled_at := null;
        result := null;
    else
        unknown_before := least(p_at, (select remembers_since from pgsched._jobs where name = p_job));
    end if;
    recorded := pgsched._success_between(p_job, p_key, p_tenant, coalesce(scheduled_at, '-infinity'), unknown_before);
    if recorded.id is not null then
        scheduled_at := recorded.scheduled_at;
        result := recorded.result;
    end if;
end $$;
