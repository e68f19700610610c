-- Moves the checkpoints of schedules that this transaction has locked, and wakes the workers.
-- Keeps true: a checkpoint moves only together with the occurrences and rows that account for it.
with advanced as (
    update pgsched._schedules s
    set checkpoint = a.checkpoint, earlier = a.earlier::jsonb, wake_at = a.wake_at,
        fans_out = a.fans_out, next_due_at = a.next_due_at, following_at = a.following_at,
        error = a.error, calendars = a.calendars, earlier_calendars = a.earlier_calendars::jsonb,
        owed_first = case when a.in_debt then s.owed_first when s.key is null then a.first_due end,
        owed_second = case when a.in_debt then coalesce(s.owed_second, a.first_due)
                           when s.key is null then a.second_due end
    from (
        select a.*, found.* from unnest(
            $id::bigint[], $checkpoint::timestamptz[], $earlier::text[], $wake_at::timestamptz[],
            $fans_out::boolean[], $next_due_at::timestamptz[], $following_at::timestamptz[],
            $first_due::timestamptz[], $second_due::timestamptz[], $error::text[], $calendars::text[],
            $earlier_calendars::text[]
        ) a (id, checkpoint, earlier, wake_at, fans_out, next_due_at, following_at, first_due,
             second_due, error, calendars, earlier_calendars),
        lateral (
            select ctid as tid, owed_first is not null and not exists (
                select from pgsched._marks where job = s.job and satisfied_at >= s.owed_first) as in_debt
            from pgsched._schedules s where id = a.id offset 0) found
        offset 0) a
    where s.ctid = a.tid
)
select pg_notify('pgsched', 'work') where $notify::boolean
