-- One tenant that has a period under a key, if any has. Locks: nothing.
select tenant from pgsched._periods
where job = $job::text and tenant <> '' and period = $period::text and key = $key::text limit 1
