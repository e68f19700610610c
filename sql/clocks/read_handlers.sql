-- An application's handlers, as JSON. Locks: nothing.
select handlers from pgsched._worker_details where application = $application::text limit 1
