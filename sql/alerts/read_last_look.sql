-- When a worker last looked for problems, if one ever has. Locks: nothing.
select max(taken_at) as at, now() - max(taken_at) as age from pgsched._alert_turns where chore = 'watch'
