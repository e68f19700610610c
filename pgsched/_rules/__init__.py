"""Pure rules: the calendar, options, policies and models. Nothing here does I/O."""
