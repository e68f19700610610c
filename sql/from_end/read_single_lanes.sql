-- The lane of each given schedule that has had an instant. Locks: nothing.
select l.* from unnest($ids::bigint[], $tenants::text[]) given (id, tenant), lateral (
    select schedule_id, scheduled_at, ended_at from pgsched._from_end_lanes
    where schedule_id = given.id and tenant = given.tenant collate "C" offset 0) l
