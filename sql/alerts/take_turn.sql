-- Gives a row if this worker now has the turn at a chore, for at most $seconds.
-- A turn is free when its time is up, its worker has gone, or the clock has been set back.
-- Locks: the chore's row; waits only for the transaction that first writes it.
with taken as (
    update pgsched._alert_turns
    set worker = $worker::text, taken_at = clock_timestamp(),
        until = clock_timestamp() + make_interval(secs => $seconds::float8)
    where chore = (
        select chore from pgsched._alert_turns t
        where chore = $chore::text and (
            until <= clock_timestamp() or taken_at > clock_timestamp() or worker = $worker::text
            or (worker is not null and not exists (
                select from pgsched._workers where id = t.worker and seen_at + lease > clock_timestamp())))
        for update skip locked)
    returning chore
), first as (
    insert into pgsched._alert_turns
    select $chore::text, $worker::text, clock_timestamp(), clock_timestamp() + make_interval(secs => $seconds::float8)
    where not exists (select from pgsched._alert_turns where chore = $chore::text)
    on conflict do nothing
    returning chore
)
select chore from taken union all select chore from first
