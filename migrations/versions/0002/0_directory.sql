-- Lets a job in tenants' zones read only the tenants that are due. It is built before the locks
-- are taken, as it holds up nothing but writes to the directory.
set local lock_timeout = '1s';
create index if not exists tenants_by_time_zone on pgsched.tenants (time_zone);
