-- Keeps true: a page that its visitor gave up on does not go on working in the server.
-- Index probes are forced: when one job holds most of a table, such as the failing lanes, the
-- planner would otherwise read all of it once for each of the other jobs.
select set_config('statement_timeout', $seconds::integer || 's', true), set_config('work_mem', '32MB', true),
    set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)
