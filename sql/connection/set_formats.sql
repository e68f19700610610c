-- Sets how values are written as text, until the end of the transaction. Locks: nothing.
select set_config('DateStyle', $date_style::text, true), set_config('IntervalStyle', $interval_style::text, true),
    set_config('extra_float_digits', $float_digits::text, true), set_config('array_nulls', $array_nulls::text, true)
