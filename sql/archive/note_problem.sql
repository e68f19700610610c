-- Records how retention's last try went, for job_status. Locks: the archive's row, if that changes.
update pgsched._archives set problem = $problem::text where is_current and problem is distinct from $problem::text
