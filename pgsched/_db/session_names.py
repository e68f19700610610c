"""The application_name of each kind of session, by which workers find those that are stuck."""

WORKER = "pgsched"
ALERTS = "pgsched alerts"
HEARTBEAT = "pgsched heartbeat"
PROGRESS = "pgsched progress"
LISTENER = "pgsched listener"
CLIENT = "pgsched client"

# The sessions of a worker that take locks.
LOCKING = (WORKER, ALERTS, HEARTBEAT, PROGRESS)
