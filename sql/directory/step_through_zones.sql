-- One row of a directory for each zone. It steps from zone to zone, so it needs an index on the zone.
with recursive steps (id, zone, calendar) as (
    (select * from ({{source}}) source (id, zone, calendar) where zone is not null order by zone limit 1)
    union all
    select next.* from steps, lateral (
        select * from ({{source}}) source (id, zone, calendar) where source.zone > steps.zone order by zone limit 1) next
)
select * from steps
union all
(select * from ({{source}}) source (id, zone, calendar) where zone is null order by zone limit 1)
