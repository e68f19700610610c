-- The newest runs of one lane at one instant, re-runs included. Locks: nothing.
select id from pgsched._lane_runs($job::text, $key::text, $tenant_id::text, $at::timestamptz)
order by id desc limit $most::integer
