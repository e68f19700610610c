-- `pgsched migrate` calls this each time too, as Citus may come after pgsched.
do $$ begin perform pgsched._prepare_for_citus(); end $$;
