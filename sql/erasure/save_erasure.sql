-- Records how far a locked erasure has come. It commits with the step, so a killed worker loses nothing.
with request as (
    update pgsched._requests set counted = counted + $erased::bigint, error = $error::text where id = $request::bigint
)
update pgsched._erasures
set step = $step::text, after_id = $after_id::bigint, awaited = $awaited::text[],
    last_run_id = $last_run_id::bigint, clean_run_id = $clean_run_id::bigint,
    jobs_with_live_keys = $jobs_with_live_keys::text[],
    found_in_pass = $found_in_pass::boolean, found_lookalike = $found_lookalike::boolean, left_in = $left_in::text[],
    step_began_at = case when step is distinct from $step::text then clock_timestamp() else step_began_at end
where request_id = $request::bigint
