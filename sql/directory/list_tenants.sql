-- A directory's tenants, with what is wrong with an id. Zones count only if $by_zone.
-- A fan-out's spelling is "zone", or under calendar="tenant" it is "zone_and_calendar".
select case when fits then id else pgsched._excerpt(coalesce(id, ''), 100) end collate "C" as tenant,
    spelled collate "C" as zone,
    (spelled || chr(31) || case when calendar is null then '' else pgsched._excerpt(calendar, 100) end)
        collate "C" as zone_and_calendar,
    case when fits is not true
         then 'A tenant id must be text of 1 to 512 bytes that the database''s encoding can hold.' end as problem
from (select *, octet_length(id) between 1 and 512 and pgsched._is_readable(id) as fits,
          case when $by_zone::boolean then pgsched._excerpt(coalesce(zone, ''), 100) else '' end collate "C" as spelled
      from ({{source}}) source (id, zone, calendar)) tenants
