-- The lanes that insert_waits.sql has left: it found $followers to follow another job.
select * from ({{lanes}} offset 0) l
where job <> all ($followers::text[]) or origin = 'manual' or problem is not null
