-- Counts a message of each alert as sent or, with an $error, backs off. Locks: those rows.
-- Keeps true: a message that two workers have sent counts once.
update pgsched._alerts a
set messages_sent = messages_sent + ($error::text is null)::integer, delivery_error = $error::text,
    tries = case when $error::text is null then 0 else tries + 1 end,
    retry_at = case when $error::text is not null then
        clock_timestamp() + make_interval(secs => least(2 ^ least(tries, 20), $longest_backoff::integer)) end
from unnest($ids::bigint[], $sent_before::integer[]) sent (id, before)
where a.id = sent.id and a.messages_sent = sent.before
