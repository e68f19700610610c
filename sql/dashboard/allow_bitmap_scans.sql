-- A bitmap scan loses the order of its index. Locks: nothing.
select set_config('enable_bitmapscan', $allowed::boolean::text, true)
