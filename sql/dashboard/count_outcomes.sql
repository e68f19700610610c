-- One instant's lanes by their outcome. Reads that instant's runs alone. Locks: nothing.
select outcome, count(*) as lanes from pgsched.outcomes
where job = $job::text and scheduled_at = $at::timestamptz
group by outcome
