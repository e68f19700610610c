-- The lanes whose instant has been found or asked for, and has no occurrence yet. While the
-- directory is still to be read, one row with no tenant stands for all those that it will give.
create or replace view pgsched._unplanned as
select job, key, unnest(case when listed then tenants else '{""}' end) collate "C" as tenant, scheduled_at,
    time_zone, request_id, origin
from pgsched._pages;
