-- Keeps true: a page that its visitor gave up on does not go on working in the server.
select set_config('statement_timeout', '15s', true), set_config('work_mem', '32MB', true)
