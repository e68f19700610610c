-- What one stop adds to the object that _covering_work takes: its filter, or the work that it lists.
create or replace function pgsched._stop_filters(key text, tenant text, work_ids bigint[]) returns text[]
language sql stable
return case when work_ids is null then array[pgsched._filter(key, tenant)] else work_ids::text[] || '{listed}' end;
