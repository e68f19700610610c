-- How far one instant has come. Reads that instant's runs alone. Locks: nothing.
select * from pgsched.instants where job = $job::text and scheduled_at = $at::timestamptz
