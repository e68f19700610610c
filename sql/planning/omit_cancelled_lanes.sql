-- The lanes that none of some stops covers.
select l.* from ({{lanes}} offset 0) l, (select $stops::text::jsonb as stops offset 0) given
where pgsched._covering_work(stops, key, tenant, scheduled_at, request_id, null) is null
