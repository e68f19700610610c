-- Notes the rounds that a schedule, which is locked, has planned, and how far it has come.
with noted as (
    insert into pgsched._rounds
    select $job::text, * from unnest($walls::timestamp[], $instants::timestamptz[])
    on conflict do nothing
)
update pgsched._schedules set closed_wall = $closed_wall::timestamp, closed_wall_as_of = $checkpoint::timestamptz
where id = $id::bigint
