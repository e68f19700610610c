-- Keeps true: each ending of a followed job's lane is noted with its run, whichever worker wrote that.
-- _follow_completions notes those of complete(on=). Locks: nothing.
create or replace function pgsched._note_endings() returns trigger language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    if exists (select from pgsched._jobs where upstream is not null)
        or (select min(upstream) from pgsched._waits) is not null
    then
        insert into pgsched._upstream_endings
        select * from (
            select job, scheduled_at, array_agg(coalesce(tenant_id, '')),
                origin <> 'manual' and outcome in ('succeeded', 'skipped-done', 'skipped')
            from written where schedule_key is null and not will_retry
            group by 1, 2, 4 offset 0) ended
        where pgsched._is_followed(ended.job);
    end if;
    return null;
end $$;
