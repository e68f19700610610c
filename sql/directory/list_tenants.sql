-- A directory's tenants, with what is wrong with an id. Zones count only if $local.
select case when fits then id else left(coalesce(id, ''), 100) end collate "C" as tenant,
    case when $local::boolean then left(coalesce(zone, ''), 100) else '' end collate "C" as zone,
    case when fits is not true then 'A tenant id must be text of 1 to 512 bytes.' end as problem
from (select *, octet_length(id) between 1 and 512 as fits from ({{source}}) source (id, zone)) tenants
