-- One instant's lanes by their outcome. Reads that instant's runs alone. Locks: nothing.
select outcome, count(*) as lanes from pgsched.outcomes
where first_name = (select pgsched._first_name($job::text)) and scheduled_at = $at::timestamptz
group by outcome
