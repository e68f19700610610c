-- Takes an erasure for one step, and sets the transaction up for it. Most tables have no index on
-- the tenant, and a step must soon give way to whoever holds a row.
-- Locks: that erasure, and erasing, so that one step at a time loads the database; never waits.
select tenant, step, after_id, awaited, last_run_id, clean_run_id, jobs_with_live_keys, found_in_pass, left_in,
    found_lookalike, longer_ids, (select counted from pgsched._requests where id = request_id) as erased,
    extract(epoch from clock_timestamp() - step_began_at)::float8 as seconds_in_step,
    set_config('enable_seqscan', 'on', true) as scans, set_config('lock_timeout', '250ms', true) as patience,
    set_config('max_parallel_workers_per_gather', '0', true) as helpers, pgsched._discard_runs(true) as discards
from pgsched._erasures
where request_id = $request::bigint and (select pg_try_advisory_xact_lock(hashtext('pgsched.erasure'), 0))
for update skip locked
