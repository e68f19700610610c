-- Takes the next schedules whose next time a worker should check against its zone rules: first
-- those that clients have stored, then a page of the jobs that were planned under other rules.
-- Gives null if there is nothing to do. A job is left to the worker with the newest rules.
-- Locks: the queue's rows that it deletes, or the reviews that it advances; passes over locked ones.
-- Keeps true: they are taken in the same transaction that wakes the wrong ones.
create or replace function pgsched._next_zone_review(p_manifest text, p_rules text) returns bigint[]
language plpgsql set plan_cache_mode = force_custom_plan as $$
declare
    page_size constant integer := pgsched._review_page();
    try_again_after constant interval := '2 s';
    jobs text[] := array(
        select job from pgsched._manifests where manifest = p_manifest
        except select job from pgsched._job_workers where zone_rules > p_rules);
    queued record;
    taken bigint[] := '{}';
    start_id bigint;
    end_id bigint;
begin
    for queued in
        select ctid, ids from pgsched._unreviewed_schedules
        where job = any (jobs || array(select name from pgsched._jobs where forgotten))
            and (tried_at between statement_timestamp() - try_again_after and statement_timestamp()) is not true
        for update skip locked
    loop
        delete from pgsched._unreviewed_schedules where ctid = queued.ctid;
        taken := taken || queued.ids;
        exit when cardinality(taken) >= page_size;
    end loop;
    if cardinality(taken) > 0 then
        return taken;
    end if;

    -- A job with no row is new: no worker has left it yet, and _forget_worker runs when one does.
    insert into pgsched._zone_reviews (job, zone_rules, done)
    select job, p_rules, true from (select unnest(jobs) except select job from pgsched._zone_reviews) new (job)
    order by job on conflict do nothing;
    jobs := array(
        select job from pgsched._zone_reviews
        where job = any (jobs) and (not done or zone_rules is distinct from p_rules) for update skip locked);
    if cardinality(jobs) = 0 then
        return null;
    end if;
    update pgsched._zone_reviews set zone_rules = p_rules, after_id = 0, done = false
    where job = any (jobs) and zone_rules is distinct from p_rules;
    -- All the jobs share one pass over the table.
    start_id := (select min(after_id) from pgsched._zone_reviews where job = any (jobs));
    select coalesce(array_agg(id) filter (where job = any (jobs) and timing ? 'time_zone'), '{}'),
        case when count(*) = page_size then max(id) end
    into taken, end_id
    from (select id, job, timing from pgsched._schedules where id > start_id order by id limit page_size) page;
    update pgsched._zone_reviews set after_id = greatest(after_id, end_id), done = end_id is null
    where job = any (jobs);
    return taken;
end $$;
