"""What `pgsched worker` does to its own process: signals, memory, logs and probes."""
