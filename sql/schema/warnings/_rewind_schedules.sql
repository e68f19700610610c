-- Of the p_most schedules after an id, moves back those that were planned or changed under the
-- wrong clock. last_id is null at the end of the table.
-- The gaps that such a schedule recorded as missed under that clock are deleted, and it resumes
-- from the first of them. So its missed policy decides again, as after an outage.
-- Locks: the schedules it changes; never waits.
-- Keeps true: rewound_from makes the planner leave out the instants that have run.
create or replace function pgsched._rewind_schedules(
    p_after_id bigint, p_most integer, p_resume_from timestamptz, p_jump interval,
    out last_id bigint, out passed_over boolean
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    since constant timestamptz := p_resume_from - p_jump;
begin
    perform pgsched._discard_runs(true);  -- the gaps never happened, so they are not archived
    with page as materialized (
        -- A schedule in error may also be backing off until a time of the wrong clock.
        select id, greatest(checkpoint, created_at, (earlier -> -1 ->> 'until')::timestamptz,
            case when error is not null then wake_at - pgsched._clock_tolerance() end) > clock_timestamp() as wrong
        from pgsched._schedules where id > p_after_id order by id limit p_most
    ), locked as materialized (
        select s.* from page, lateral (
            select id, job, key, tenant_id, not paused and timing is not null as active
            from pgsched._schedules where id = page.id for update skip locked) s
        where page.wrong
    ), gaps as materialized (
        select l.id as schedule_id, r.id, r.missed_from from locked l, lateral (
            select * from pgsched._keyed_runs(l.job, l.key, l.tenant_id, since, 'infinity')
            union all
            select * from pgsched.runs
            where l.key is null and job = any (pgsched._all_names(l.job)) and outcome = 'missed'
                and scheduled_at >= since and schedule_key is null) r
        where r.outcome = 'missed' and r.occurrence_id is null and r.finished_at > clock_timestamp()
            and (l.active or r.missed_from > p_resume_from)
    ), deleted as (
        delete from pgsched.runs where id = any (array(select id from gaps))
    ), rewound as (
        update pgsched._schedules s
        set rewound_from = greatest(s.rewound_from, s.checkpoint),
            checkpoint = least(s.checkpoint, p_resume_from, l.first_missed - interval '1 microsecond'),
            created_at = least(s.created_at, p_resume_from),
            earlier = (
                select jsonb_agg(old || jsonb_build_object(
                    'until', least((old ->> 'until')::timestamptz, p_resume_from)) order by place)
                from jsonb_array_elements(s.earlier) with ordinality e (old, place)),
            wake_at = case when l.active or s.earlier is not null then statement_timestamp() end,
            next_due_at = null, following_at = null,
            owed_first = case when s.owed_first <= p_resume_from then s.owed_first end,
            owed_second = case when s.owed_second <= p_resume_from then s.owed_second end
        from (
            select id, bool_or(active) as active, min(missed_from) as first_missed
            from (select id, active, null::timestamptz as missed_from from locked
                  union all select schedule_id, null, missed_from from gaps) each_row
            group by id) l
        where s.id = l.id
    )
    select case when count(*) = p_most then max(id) end,
        count(*) filter (where wrong) > (select count(*) from locked)
    into last_id, passed_over from page;
    perform pgsched._discard_runs(false);
    perform pg_notify('pgsched', 'plan');
end $$;
