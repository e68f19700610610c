-- An application's handlers, as JSON. Locks: nothing.
select handlers::text from pgsched._worker_details where application = $application::text limit 1
